/* Recognises CRuby in a file, finds its VM in a process, and checks the layout there. */
#pragma once

#include "runtime/ruby/machine.h"
#include "runtime/ruby/yjit.h"

/* Its addresses are the file's own. */
struct ruby_file {
	char version[16];
	const struct ruby_layout *layout; /* NULL for a version that is not known */
	struct ruby_getter vm;		  /* its `count` is 0 if no way to the VM was found */
	bool shows_collector;
	int32_t objspace_at, gc_flags_at, gc_count_at;
	uint64_t late_class; /* rb_cComplex, which is set near the end of Ruby's start */
	uint64_t data, data_size;
	bool uses_musl;
	struct ruby_yjit yjit;
};

bool ruby_file_probe(struct ruby_file *file, struct image *image);

enum ruby_detection { RUBY_NOT_RUNNING, RUBY_RUNNING, RUBY_LAYOUT_DIFFERS };

/* Fills all of `vm` but its `leader`. */
enum ruby_detection ruby_vm_detect(struct ruby_vm *vm, const struct ruby_file *file, uint64_t bias,
				   const struct memory *memory);
