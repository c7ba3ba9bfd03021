/* Reads Perl's values: hashes, globs, subs and their names. */
#pragma once

#include "runtime/perl/layout.h"
#include "target/memory.h"

struct perl_memory {
	const struct memory *memory;
	const struct perl_build *build;
};

/* UTF-8, unless it is a path. A longer name is cut, and ends with "...". */
struct perl_text {
	size_t length;
	char bytes[4096];
};

#define PERL_READ(target, address, item) memory_read((target).memory, address, item, sizeof *(item))

/* 0 if it cannot be read. */
uint64_t perl_read_word(struct perl_memory target, uint64_t address);

/* Fails unless it is a live sub or format. */
bool perl_read_sub(struct perl_memory target, uint64_t address, struct perl_xpvcv *body);
/* Stands for the sub or the file that an op was compiled for; 0 if that is unknown. */
uint64_t perl_slab_of(struct perl_memory target, uint64_t op);

/* These append to the text. */
bool perl_add_package(struct perl_text *text, struct perl_memory target, uint64_t stash);
/* As `caller` gives it. */
bool perl_add_sub_name(struct perl_text *text, struct perl_memory target,
		       const struct perl_xpvcv *body);
bool perl_add_string(struct perl_text *text, struct perl_memory target, uint64_t address);
bool perl_add_file(struct perl_text *text, struct perl_memory target, const struct perl_cop *cop);

/* The unsigned number under a key that starts so, in a small hash; or 0. */
uint64_t perl_hash_number(struct perl_memory target, uint64_t hash, const char *key_prefix);
