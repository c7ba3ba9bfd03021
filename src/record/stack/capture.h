/* What a source took from one thread at one moment. It borrows its bytes, and so allocates none. */
#pragma once

#include "record/process/process.h"
#include "target/perf_records.h"

struct capture {
	struct thread *thread;
	int64_t time_nsec;
	struct registers registers; /* some may be unknown; with none there is no native walk */
	struct stack_copy stack[3]; /* each continues the one before it */
	uint64_t sampled_end;	    /* unless 0, the stack from here up was read after the rest */
	struct runtime_copy runtime;
	size_t leaf_walk_bytes; /* of stack, that the runtime needs walked for its leaf's line */
	const struct frame_list *decoded; /* with COPY_TAKEN, in place of the copy; or NULL */
	struct address_space *space;	  /* if not the one that the process has now */
	const struct perf_sample *kernel_sample; /* either may hold the kernel's frames */
	char *kernel_text;			 /* which building the stack overwrites */
	const struct walk *walk; /* NULL unless the stack was walked while the thread stood still */
	const char *leaf_marker; /* stands below the frames, for native ones that are lacking */

	bool is_held;	       /* the thread stands still until the stack is built */
	bool is_late;	       /* the thread has run on since, for as long as several ticks */
	bool can_be_retaken;   /* so a copy that is too short gives no stack, not a truncated one */
	bool omits_leaf_image; /* the leading frames in the leaf's image are sprof's own */
};
