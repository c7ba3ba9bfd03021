/* The ranges of a process's memory that a core file lists, and the bytes that it holds of them. */
#pragma once

#include "base/array.h"
#include "image/bytes.h"
#include "target/memory.h"

struct core_segment {
	uint64_t start;
	uint64_t end;
	uint32_t flags;	      /* PF_R, PF_W and PF_X */
	uint64_t dumped_size; /* from the start; the rest was left out on purpose */
	struct bytes held;    /* less than was dumped, if the file is cut short */
};

/* In address order, without overlaps. */
typedef ARRAY(struct core_segment) segment_list;

/* Gives a list that order. Returns how many segments it had to drop. */
size_t segments_sort(segment_list *segments);

/* The first that ends above an address, or NULL. */
const struct core_segment *segments_from(const segment_list *segments, uint64_t address);
/* The one that contains it, or NULL. */
const struct core_segment *segments_find(const segment_list *segments, uint64_t address);
/* What the core holds from an address to the end of its segment. */
struct bytes segments_bytes_at(const segment_list *segments, uint64_t address);

/* The `read` of a memory that comes in pieces. `bytes_at` gives none where it has none. */
size_t segments_read(const struct memory *memory, const struct memory_range *ranges, size_t count,
		     struct bytes (*bytes_at)(const struct memory *memory, uint64_t address));
