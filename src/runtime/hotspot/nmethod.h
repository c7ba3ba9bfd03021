/* What a compiled method's code and debug information say about one of its instructions. */
#pragma once

#include "runtime/hotspot/blobs.h"

/* One method of a chain of inlined ones. */
struct hotspot_scope {
	uint64_t method;
	uint32_t bytecode_index;
	uint32_t caller; /* the offset of its scope, or 0 */
};

/* The offset of the innermost scope at a call's return address or a safepoint. Elsewhere, 0. */
uint32_t hotspot_exact_scope(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc);
struct hotspot_scope hotspot_scope_at(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				      uint32_t offset);

/*
 * The likeliest scope of any other instruction, or 0 for the start of the method. `known_traps` is
 * a cache, which starts empty.
 */
uint32_t hotspot_nearest_scope(const struct hotspot_blobs *blobs, const struct hotspot_blob *blob,
			       uint64_t pc, struct map *known_traps);

/* How far the caller's SP is above the SP. */
uint32_t hotspot_frame_depth(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc);
