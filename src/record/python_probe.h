/* Finds the one interpreter that a process really runs, among the images that it maps. */
#pragma once

#include "record/journal.h"
#include "runtime/python/runtime.h"

struct python_candidate {
	struct python_runtime runtime;
	struct image *image; /* held */
	uint64_t bias;
};

/* All zeros at first. */
struct python_probe {
	bool scanned;
	uint64_t generation;			   /* of the address space, when it was scanned */
	ARRAY(struct python_candidate) candidates; /* of supported versions, and not yet running */
	struct python_candidate found;		   /* its image is NULL while there is none */
};

void python_probe_deinit(struct python_probe *probe);

/* Returns true if `found` has changed. Tells the user about a version that sprof cannot read. */
bool python_probe_update(struct python_probe *probe, const struct address_space *space,
			 const struct memory *memory, struct journal *journal);
