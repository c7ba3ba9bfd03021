/* Follows A64 code along all its branches, keeping track of sp, x29 and x30. Calls are skipped. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "unwind/aarch64_decode.h"

/* A value in terms of the registers as they were where the flow started. */
struct aarch64_value {
	enum { AARCH64_UNKNOWN, AARCH64_FIRST_SP, AARCH64_FIRST_FP } base;
	int64_t offset;
};

/* What has become of x29 or x30 since the start. */
struct aarch64_history {
	bool is_changed;
	struct aarch64_value saved_at;	  /* where its first value was stored */
	struct aarch64_value loaded_from; /* where its value came from, if it is changed */
};

/* The state on one path, before the instruction at `address`. */
struct aarch64_path {
	uint64_t address;
	struct aarch64_value sp;
	struct aarch64_value fp;
	struct aarch64_history fp_history;
	struct aarch64_history link_history;
	bool has_called;
};

struct aarch64_flow {
	struct aarch64_path path;
	struct aarch64_instruction instruction;

	const struct image *image;
	bool path_is_live;
	unsigned instructions_left;
	ARRAY(struct aarch64_path) pending;
	size_t pending_taken;
	struct map visited;
};

void aarch64_flow_init(struct aarch64_flow *flow, const struct image *image, uint64_t address,
		       unsigned max_instructions);
void aarch64_flow_deinit(struct aarch64_flow *flow);

/* Advances `path` and `instruction`. Returns false when no path or no budget is left. */
bool aarch64_flow_next(struct aarch64_flow *flow);
void aarch64_flow_drop_path(struct aarch64_flow *flow);

static inline bool aarch64_value_is(struct aarch64_value value, unsigned base, int64_t offset)
{
	return value.base == base && value.offset == offset;
}
