/* What a compiled method's code and debug information say about one of its instructions. */
#pragma once

#include "runtime/hotspot/blobs.h"

/* One method of a chain of inlined ones. */
struct hotspot_scope {
	uint64_t method;
	uint32_t bytecode_index;
	uint32_t caller; /* the offset of its scope, or 0 */
};

struct hotspot_pc_desc {
	uint64_t pc;
	uint32_t scope; /* the offset of the innermost; 0 beyond either end of the table */
};

enum { HOTSPOT_MOST_SCOPES = 256 }; /* in one chain */

/* The first that is at or after `pc`, and the last that is not. */
struct hotspot_pc_desc hotspot_pc_desc_from(const struct hotspot_vm *vm,
					    const struct hotspot_blob *blob, uint64_t pc);
struct hotspot_pc_desc hotspot_pc_desc_before(const struct hotspot_vm *vm,
					      const struct hotspot_blob *blob, uint64_t pc);
/* The offset of the innermost scope at a call's return address or a safepoint. Elsewhere, 0. */
uint32_t hotspot_exact_scope(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc);
struct hotspot_scope hotspot_scope_at(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				      uint32_t offset);

/* How far the caller's SP is above the SP. */
uint32_t hotspot_frame_depth(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc);
