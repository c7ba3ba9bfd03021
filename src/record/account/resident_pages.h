/*
 * The pages that a process has touched during the recording and still holds. A sampled page stands
 * for many, and is checked now and then. The level of resident memory says how much there is in
 * all, and so when to check, and whether pages that have left their address were released or moved.
 */
#pragma once

#include "base/random.h"
#include "record/account/releasers.h"
#include "record/account/unmapping.h"
#include "record/writer/buffer.h"

struct page_probe {
	bool (*is_absent)(void *context, uint64_t address);
	/* The bytes of the faults that no sample stands for, since the previous call. */
	uint64_t (*take_unsampled_bytes)(void *context);
	void *context;
};

/* What holds for one reading of the level. */
struct page_reading {
	struct sample_buffer *buffer;
	int64_t ts_usec;
	uint64_t resident_bytes;
	uint64_t tolerance_bytes; /* by which the samples and the level may differ by chance */
	struct page_probe probe;
	struct random *random;
};

struct resident_pages {
	ARRAY(struct resident_page) pages; /* oldest first */
	size_t most_pages;
	int64_t bytes;
	int64_t older_bytes; /* the part of the level that is from before the recording */
	int64_t standing_deficit_bytes; /* that the previous reading tolerated */
	int64_t checks_left;

	/* While all pages are searched for a fall of the level. */
	int64_t search_usec; /* when that began, or 0 */
	int64_t least_excess_bytes;

	struct releasers releasers;
	struct unmapping unmapping;
};

void resident_pages_init(struct resident_pages *pages, uint64_t resident_bytes);
void resident_pages_deinit(struct resident_pages *pages);

/* `address` is that of the sampled page, or 0 for bytes that have no sample. */
void resident_pages_add(struct resident_pages *pages, const struct page_reading *reading,
			struct raw_charge charge, uint64_t address, bool is_absent);
/* How much more is resident than the pages explain; negative if it is less. */
int64_t resident_pages_deficit(const struct resident_pages *pages, uint64_t resident_bytes);
/* After the additions of a reading: releases what has been given back. */
void resident_pages_settle(struct resident_pages *pages, const struct page_reading *reading);
/* Whether it needs a settling even if nothing has changed. */
bool resident_pages_are_unsettled(const struct resident_pages *pages);
/* Has the next settling check every page. */
void resident_pages_expire(struct resident_pages *pages);
/* At an exec. What is resident at this reading counts as older. */
void resident_pages_release_all(struct resident_pages *pages, const struct page_reading *reading);
