/* What is known of the Ruby in one process, and the reading of its words. */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/words.h"

/* It does not change once its layout has been checked. */
struct ruby_vm {
	const struct ruby_layout *layout;
	uint64_t address;
	pid_t leader; /* in its own pid namespace */

	uint64_t symbols;	     /* ruby_global_symbols */
	uint64_t shape_list;	     /* the address of the pointer to it, where classes need that */
	uint64_t gc_flags, gc_count; /* addresses; 0 with a collector that is a library */

	bool uses_musl;
	unsigned mutex_size;
	struct {
		unsigned node, threads, gvl_holder;
	} ractor;
	unsigned thread_name; /* an offset, or 0 */
};

struct ruby_memory {
	const struct memory *memory;
	const struct ruby_vm *vm;
};

/* These two give 0 for what cannot be read. */
static inline uint64_t ruby_word(struct ruby_memory target, uint64_t address)
{
	return read_word(target.memory, address);
}

static inline uint32_t ruby_int(struct ruby_memory target, uint64_t address)
{
	return read_uint32(target.memory, address);
}
