/* The attached shim's file, and what sprof needs to know of it. */
#pragma once

#include "base/error.h"
#include "heap/gate.h"

struct shim_file {
	const uint8_t *bytes;
	const uint8_t *gate;
	size_t gate_bytes;
	struct gate_parameters parameters; /* those that are the same for every process */
	uint64_t wrappers[HOOK_COUNT];	   /* offsets; 0 for a hook that has none */
};

/* Deinit may follow either way. */
bool shim_file_init(struct shim_file *file, struct error *error);
void shim_file_deinit(struct shim_file *file);
