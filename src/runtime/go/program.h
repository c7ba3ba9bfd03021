/* What is learned of one file that holds Go's runtime, for all the processes that map it. */
#pragma once

#include "runtime/go/layout.h"
#include "runtime/go/sites.h"

enum { GO_WAIT_REASONS = 256, GO_LONGEST_WAIT_REASON = 63 };

struct go_program {
	struct go_table table;
	struct go_sites sites;
	uint64_t all_goroutines; /* the slice allgs; 0 if the file is not understood */
	uint64_t callback_pc;	 /* where a thread that Go did not start enters Go; or 0 */
	uint64_t mutex_wait_pc, mutex_wait_size; /* of the function in which a mutex parks */

	/* These are known once `is_described`. */
	bool is_described;
	struct g_layout layout;
	char wait_reasons[GO_WAIT_REASONS][GO_LONGEST_WAIT_REASON + 1]; /* some are empty */
};

/* It belongs to the image, and is made by the first call. */
struct go_program *go_program_of(struct image *image);

/* Sets `is_described`, if it can, from a process that has started a goroutine. */
void go_program_describe(struct go_program *program, const struct memory *memory, uint64_t bias);
/* False if the process has ended, or has other code at that place by now. */
bool go_program_is_loaded(const struct go_program *program, const struct memory *memory,
			  uint64_t bias);
