/* Follows x86-64 code along all its branches, keeping track of rsp and rbp. Calls are skipped. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "image/image.h"
#include "unwind/x86_decode.h"

/* A value in terms of the registers as they were where the flow started. */
struct x86_value {
	enum { X86_UNKNOWN, X86_FIRST_SP, X86_FIRST_FP } base;
	int64_t offset;
};

/* The state on one path, before the instruction at `address`. */
struct x86_path {
	uint64_t address;
	struct x86_value sp;
	struct x86_value fp;
	struct x86_value fp_pushed_at;	 /* where this path saved the first rbp */
	struct x86_value fp_loaded_from; /* where it loaded an rbp saved before the start */
	uint32_t slack;			 /* how far below `sp` the true one may be */
	uint8_t call_alignments;	 /* the x86_alignment_bit of the SP at each call so far */
};

#define X86_ANY_SLACK UINT32_MAX

struct x86_flow {
	struct x86_path path;
	struct x86_instruction instruction;
	bool paths_disagree; /* two paths reached one address with different stack pointers */

	const struct image *image;
	bool path_is_live;
	unsigned instructions_left;
	ARRAY(struct x86_path) pending;
	size_t pending_taken;
	struct map visited;
};

void x86_flow_init(struct x86_flow *flow, const struct image *image, uint64_t address,
		   unsigned max_instructions);
/* Counts a call that has just returned to the first address. */
void x86_flow_start_after_call(struct x86_flow *flow);
void x86_flow_deinit(struct x86_flow *flow);

/*
 * Advances `path` and `instruction`. Returns false when no path or no instruction budget is left.
 */
bool x86_flow_next(struct x86_flow *flow);
void x86_flow_drop_path(struct x86_flow *flow);

static inline unsigned x86_alignment_bit(int64_t offset)
{
	return offset % 16 == 0 ? 1 : 2;
}

static inline bool x86_value_is(struct x86_value value, unsigned base, int64_t offset)
{
	return value.base == base && value.offset == offset;
}

/* Where the current jump or call goes, or where its pointer is. */
static inline uint64_t x86_flow_target(const struct x86_flow *flow)
{
	return flow->path.address + flow->instruction.length + flow->instruction.operand;
}
