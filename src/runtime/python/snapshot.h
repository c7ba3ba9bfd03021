/*
 * Memory that is fetched ahead in one batch. A plan remembers which parts of which pages the
 * last few snapshots were asked for; whatever it fails to foresee is fetched on demand.
 */
#pragma once

#include "base/array.h"
#include "target/memory.h"

struct page_span {
	uint64_t page;
	uint32_t offset;	       /* in the snapshot's bytes, of `held_start` */
	uint16_t start, end;	       /* what has been asked for */
	uint16_t held_start, held_end; /* what the snapshot holds */
	uint16_t idle;		       /* snapshots since it was last asked for */
};

/* In address order. All zeros is an empty plan. */
typedef ARRAY(struct page_span) read_plan;

/* All zeros at first. It serves one plan at a time. */
struct snapshot {
	struct memory memory;

	const struct memory *live;
	read_plan *plan;
	size_t latest; /* the span that served the last read */
	ARRAY(uint8_t) bytes;
	ARRAY(struct memory_range) ranges;
};

void snapshot_deinit(struct snapshot *snapshot);

/* Fetches what the plan foresees. Reads of `snapshot->memory` then keep the plan up to date. */
void snapshot_take(struct snapshot *snapshot, read_plan *plan, const struct memory *live);
