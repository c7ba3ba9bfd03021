/* Names and places: of an iseq, which is a compiled piece of Ruby, and of a method in C. */
#pragma once

#include "runtime/ruby/vm.h"

struct ruby_place {
	char *function; /* NULL if it cannot be read */
	char *path;	/* NULL for what is built in */
	int line;
	bool has_lost_line;
	bool has_other_method; /* the entry is not that of the iseq */
};

void ruby_place_deinit(struct ruby_place *place);

/* `method` is the entry of the method that the code is written in, or 0. */
struct ruby_place ruby_place_in_iseq(struct ruby_memory target, uint64_t iseq, uint64_t pc,
				     uint64_t method);
struct ruby_place ruby_place_in_c(struct ruby_memory target, uint64_t method);
