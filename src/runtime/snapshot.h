/*
 * Target memory that is prefetched in one batch. A prefetch list holds the parts of pages that the
 * last few snapshots read. Anything else is fetched on demand.
 */
#pragma once

#include "base/array.h"
#include "target/memory.h"

struct page_span {
	uint64_t page;
	uint32_t offset;		 /* in the snapshot's bytes, of `valid_start` */
	uint16_t start, end;		 /* the part that has been read */
	uint16_t valid_start, valid_end; /* the part that the snapshot holds */
	uint16_t idle;			 /* snapshots since it was last read */
};

/* In address order. All zeros is empty. */
typedef ARRAY(struct page_span) prefetch_list;

/* All zeros at first. It serves one prefetch list at a time. */
struct snapshot {
	struct memory memory;

	const struct memory *live;
	prefetch_list *prefetch;
	size_t latest; /* the span that served the last read */
	ARRAY(uint8_t) bytes;
	ARRAY(struct memory_range) ranges;
};

void snapshot_deinit(struct snapshot *snapshot);

/* Fetches the listed spans. Reads of `snapshot->memory` then keep the list up to date. */
void snapshot_take(struct snapshot *snapshot, prefetch_list *prefetch, const struct memory *live);
