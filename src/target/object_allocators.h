/* Where an interpreter keeps the allocators of its objects. A runtime finds them for the shim. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { OBJECT_DOMAINS = 2 }; /* that of PyMem_Malloc, and that of PyObject_Malloc */

/* What it takes to follow an object through a free list. All but offsets are addresses. */
struct free_lists {
	uint64_t interpreters;	   /* a word that names the newest */
	uint64_t main_interpreter; /* no address where no lock protects the objects */
	uint64_t types[5];
	uint64_t thread_state; /* a function that gives the caller's, and takes no lock; or 0 */
	int32_t frame_holder_offset; /* of a pointer in that, or 0 if it holds the frame itself */
	int32_t frame_offset;
	int32_t instruction_offset;
	bool instruction_is_index;
};

enum { NO_MAIN_INTERPRETER = 1 };

struct object_allocators {
	struct free_lists free_lists;
	uint64_t largest_in_arena; /* the size of an object; 0 unless the allocator is pymalloc */
	uint64_t code_start;	   /* of the interpreter, which maps the arenas */
	uint64_t code_size;
	uint64_t shutdown_flag; /* a word that is not 0 once it has begun to free them all */
	bool are_unknown;	/* there are no tables, and not because objects come from malloc */
	/* Each is a PyMemAllocatorEx, or 0 if there is nothing to wrap. */
	uint64_t tables[OBJECT_DOMAINS];
};
