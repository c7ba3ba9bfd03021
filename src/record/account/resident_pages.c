#include "record/account/resident_pages.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
	MOST_PAGES = 2048,
	/* A check is a system call. Those that a reading leaves are saved for a large release. */
	CHECKS_A_READING = 32,
	MOST_SAVED_CHECKS = 2 * MOST_PAGES,
	AGE_FACTOR = 4, /* from one check of a page to the next */
	TOLERANCES_REMEMBERED = 8,
	CLEAR_OVERLAPS = 4, /* chance gives them to fewer than one page in 50 */
};

#define FIRST_CHECK_USEC (10 * USEC_PER_MSEC)

/* Times here do not start again with each run. */
struct resident_page {
	struct raw_charge charge; /* its stack is held */
	uint64_t address;	  /* 0 if it has none, or has moved */
	uint64_t span_bytes;	  /* what it stood for when it was sampled */
	int64_t touched_usec;
	int64_t checked_usec;
	int64_t moved_usec; /* 0 if it has not */
	uint32_t overlaps;  /* later samples within its span */
	bool is_absent;
};

static int64_t clock_usec(const struct page_reading *reading)
{
	return reading->buffer->run_start_nsec / NSEC_PER_USEC + reading->ts_usec;
}

void resident_pages_init(struct resident_pages *pages, uint64_t resident_bytes)
{
	*pages = (struct resident_pages){.most_pages = MOST_PAGES,
					 .older_bytes = (int64_t)resident_bytes,
					 .checks_left = MOST_SAVED_CHECKS};
}

void resident_pages_deinit(struct resident_pages *pages)
{
	array_for_each (page, &pages->pages)
		raw_stack_release(page->charge.stack);
	array_deinit(&pages->pages);
}

int64_t resident_pages_deficit(const struct resident_pages *pages, uint64_t resident_bytes)
{
	return (int64_t)resident_bytes - pages->older_bytes - pages->bytes -
	       pages->unmapping.lingering_bytes;
}

static int64_t excess(const struct resident_pages *pages, const struct page_reading *reading)
{
	return -resident_pages_deficit(pages, reading->resident_bytes);
}

static bool is_releaser(const struct resident_pages *pages, const struct resident_page *page)
{
	return releasers_have(&pages->releasers, page->charge.stack);
}

static void note_departure(struct resident_pages *pages, const struct page_reading *reading,
			   const struct resident_page *page, double fallen_part)
{
	int64_t bytes = (int64_t)page->charge.bytes;
	releasers_note(&pages->releasers, page->charge.stack, bytes,
		       (int64_t)((double)bytes * fallen_part),
		       TOLERANCES_REMEMBERED * (int64_t)reading->tolerance_bytes);
}

/* A page with no bytes left stays in the list until remove_empty. */
static void release(struct resident_pages *pages, const struct page_reading *reading,
		    struct resident_page *page, uint64_t bytes)
{
	struct raw_page_change change = {reading->ts_usec, page->charge, .released = true,
					 .age_usec =
						 MAX(clock_usec(reading) - page->touched_usec, 0)};
	change.charge.bytes = MIN(bytes, page->charge.bytes);
	sample_buffer_add_page_change(reading->buffer, change);
	if (!page->is_absent && (page->address || page->charge.estimated))
		note_departure(pages, reading, page, 1);
	page->charge.bytes -= change.charge.bytes;
	pages->bytes -= (int64_t)change.charge.bytes;
	page->address = 0;
	page->is_absent = false;
}

static void remove_empty(struct resident_pages *pages)
{
	size_t count = 0;
	array_for_each (page, &pages->pages) {
		if (page->charge.bytes > 0)
			pages->pages.items[count++] = *page;
		else
			raw_stack_release(page->charge.stack);
	}
	pages->pages.count = count;
}

/* A second fault on a page proves that it had been given back. */
static void note_overlaps(struct resident_pages *pages, const struct page_reading *reading,
			  uint64_t address, uint64_t span_bytes)
{
	array_for_each (page, &pages->pages) {
		uint64_t distance = MAX(page->address, address) - MIN(page->address, address);
		if (!page->address || 2 * distance >= MIN(page->span_bytes, span_bytes))
			continue;
		if (distance == 0 || (++page->overlaps > 1 && is_releaser(pages, page)))
			release(pages, reading, page, UINT64_MAX);
	}
}

void resident_pages_add(struct resident_pages *pages, const struct page_reading *reading,
			struct raw_charge charge, uint64_t address, bool is_absent)
{
	if (address)
		note_overlaps(pages, reading, address, charge.bytes);
	sample_buffer_add_page_change(reading->buffer,
				      (struct raw_page_change){reading->ts_usec, .charge = charge});
	raw_stack_hold(charge.stack);
	int64_t now = clock_usec(reading);
	array_push(&pages->pages, (struct resident_page){charge, address, charge.bytes, now, now,
							 .is_absent = is_absent});
	pages->bytes += (int64_t)charge.bytes;
}

/* Returns the bytes that it has found absent. */
static int64_t check(struct resident_pages *pages, const struct page_reading *reading,
		     struct resident_page *page)
{
	if (!page->address || page->is_absent || page->checked_usec == clock_usec(reading))
		return 0;
	pages->checks_left--;
	page->checked_usec = clock_usec(reading);
	page->is_absent = reading->probe.is_absent(reading->probe.context, page->address);
	return page->is_absent ? (int64_t)page->charge.bytes : 0;
}

/* Returns the bytes of all pages that are known to be absent. */
static int64_t check_due_pages(struct resident_pages *pages, const struct page_reading *reading)
{
	int64_t now = clock_usec(reading), absent_bytes = 0;
	for (size_t i = pages->pages.count; i-- > 0;) {
		struct resident_page *page = &pages->pages.items[i];
		int64_t age_usec = (page->checked_usec - page->touched_usec) * AGE_FACTOR;
		if (pages->checks_left > 0 &&
		    now - page->touched_usec >= MAX(age_usec, FIRST_CHECK_USEC))
			check(pages, reading, page);
		absent_bytes += page->is_absent ? (int64_t)page->charge.bytes : 0;
	}
	return absent_bytes;
}

void resident_pages_expire(struct resident_pages *pages)
{
	array_for_each (page, &pages->pages)
		page->checked_usec = page->touched_usec;
	pages->checks_left = 2 * (int64_t)pages->pages.count;
	pages->unmapping.lingering_bytes = 0;
}

bool resident_pages_are_unsettled(const struct resident_pages *pages)
{
	return pages->search_usec || pages->unmapping.lingering_bytes;
}

/* Checks all pages of the stacks that have an absent one. Returns the bytes that this adds. */
static int64_t check_siblings(struct resident_pages *pages, const struct page_reading *reading)
{
	struct map stacks = {0};
	int64_t absent_bytes = 0;
	array_for_each (page, &pages->pages)
		if (page->is_absent)
			map_put(&stacks, (uintptr_t)page->charge.stack, page);
	array_for_each (page, &pages->pages)
		if (map_get(&stacks, (uintptr_t)page->charge.stack))
			absent_bytes += check(pages, reading, page);
	map_deinit(&stacks);
	return absent_bytes;
}

static void note_move(struct resident_pages *pages, const struct page_reading *reading,
		      struct resident_page *page)
{
	page->is_absent = false;
	page->address = 0;
	page->moved_usec = clock_usec(reading);
	unmapping_note_move(&pages->unmapping, page->moved_usec, (int64_t)page->charge.bytes);
}

/*
 * mremap, and so realloc, moves pages without a fault. They are then absent although the level has
 * not fallen. Faults without samples could have hidden a fall.
 */
static void settle_absent_pages(struct resident_pages *pages, const struct page_reading *reading,
				int64_t absent_bytes)
{
	int64_t fall = excess(pages, reading) + pages->standing_deficit_bytes;
	if (absent_bytes > 2 * fall) {
		if (pages->checks_left > 0)
			absent_bytes += check_siblings(pages, reading);
		fall += (int64_t)reading->probe.take_unsampled_bytes(reading->probe.context);
	}
	double fallen_part = MAX(MIN((double)fall / (double)absent_bytes, 2), -1);
	array_for_each (page, &pages->pages)
		if (page->is_absent)
			note_departure(pages, reading, page, fallen_part);
	array_for_each (page, &pages->pages) {
		if (!page->is_absent)
			continue;
		if (is_releaser(pages, page))
			release(pages, reading, page, UINT64_MAX);
		else
			note_move(pages, reading, page);
	}
}

/*
 * A page that is given back and touched again at once is never found absent, but its samples crowd
 * each other. So do a few others by chance, hence the level must call for it, and the most crowded
 * go first.
 */
static void release_crowded_pages(struct resident_pages *pages, const struct page_reading *reading,
				  bool of_any_stack)
{
	for (uint32_t least = CLEAR_OVERLAPS; least > of_any_stack; least--) {
		array_for_each (page, &pages->pages) {
			if (excess(pages, reading) <= 0)
				return;
			if (page->address && page->overlaps >= least &&
			    (of_any_stack || is_releaser(pages, page)))
				release(pages, reading, page, UINT64_MAX);
		}
	}
}

/*
 * Returns whether every page has been checked since the search began. It ends once the fall is
 * explained, but a sample may stand for too much, so the stacks that it has found are checked
 * whole.
 */
static bool search(struct resident_pages *pages, const struct page_reading *reading)
{
	int64_t absent_bytes = 0;
	size_t left = pages->pages.count;
	for (; left > 0 && absent_bytes < excess(pages, reading); left--) {
		struct resident_page *page = &pages->pages.items[left - 1];
		if (!page->address || page->checked_usec >= pages->search_usec)
			continue;
		if (pages->checks_left <= 0)
			break;
		absent_bytes += check(pages, reading, page);
	}
	if (absent_bytes > 0)
		check_siblings(pages, reading);
	array_for_each (page, &pages->pages) {
		if (page->is_absent) {
			note_departure(pages, reading, page, 1);
			release(pages, reading, page, UINT64_MAX);
		}
	}
	return left == 0;
}

static bool has_no_address(const struct resident_page *page)
{
	return !page->address;
}

static bool is_of_a_jump(const struct resident_page *page)
{
	return page->charge.estimated && !raw_stack_is_marker(page->charge.stack);
}

/* Returns the bytes that are left. */
static int64_t release_newest(struct resident_pages *pages, const struct page_reading *reading,
			      bool (*matches)(const struct resident_page *page), int64_t bytes)
{
	for (size_t i = pages->pages.count; i-- > 0 && bytes > 0;) {
		struct resident_page *page = &pages->pages.items[i];
		int64_t held = (int64_t)page->charge.bytes;
		if (held > 0 && matches(page)) {
			release(pages, reading, page, (uint64_t)bytes);
			bytes -= held;
		}
	}
	return MAX(bytes, 0);
}

/* The little that is left of jumps that went again is the slow growth that they had hidden. */
static void release_remains(struct resident_pages *pages, const struct page_reading *reading,
			    int64_t fall)
{
	int64_t remains = 0;
	array_for_each (page, &pages->pages)
		if (is_of_a_jump(page) && is_releaser(pages, page))
			remains += (int64_t)page->charge.bytes;
	array_for_each (page, &pages->pages)
		if (remains <= fall / 2 && is_of_a_jump(page) && is_releaser(pages, page))
			release(pages, reading, page, UINT64_MAX);
}

/* Once half of them are explained by falls, none had moved. Returns the bytes that are left. */
static int64_t release_recent_moves(struct resident_pages *pages,
				    const struct page_reading *reading, int64_t fall)
{
	const struct unmapping *unmapping = &pages->unmapping;
	if (!unmapping_note_fall(&pages->unmapping, clock_usec(reading)))
		return fall;
	int64_t held_bytes = 0, bytes_before = pages->bytes;
	array_for_each (page, &pages->pages)
		if (page->moved_usec >= unmapping->first_move_usec)
			held_bytes += (int64_t)page->charge.bytes;
	int64_t wanted = 2 * (held_bytes - fall) <= unmapping->moved_bytes ? held_bytes : fall;
	array_for_each (page, &pages->pages) {
		int64_t bytes = MIN(wanted, (int64_t)page->charge.bytes);
		if (bytes > 0 && page->moved_usec >= unmapping->first_move_usec) {
			release(pages, reading, page, (uint64_t)bytes);
			wanted -= bytes;
		}
	}
	return MAX(fall - (bytes_before - pages->bytes), 0);
}

/*
 * What has no address is taken to go in the reverse order of its coming, after pages that have just
 * left theirs, and jumps. What no page explains was memory from before the recording.
 */
static void write_off(struct resident_pages *pages, const struct page_reading *reading,
		      int64_t fall)
{
	int64_t held_bytes = pages->bytes;
	int64_t left = release_recent_moves(pages, reading, fall);
	left = release_newest(pages, reading, is_of_a_jump, left);
	release_newest(pages, reading, has_no_address, left);
	release_crowded_pages(pages, reading, true);
	pages->older_bytes -= MAX(fall - (held_bytes - pages->bytes), 0);
	release_remains(pages, reading, fall);
}

static bool has_fallen(struct resident_pages *pages, const struct page_reading *reading)
{
	if (excess(pages, reading) <= (int64_t)reading->tolerance_bytes)
		pages->search_usec = 0;
	return pages->search_usec != 0;
}

static void explain_fall(struct resident_pages *pages, const struct page_reading *reading)
{
	if (!pages->search_usec) {
		pages->search_usec = clock_usec(reading);
		pages->least_excess_bytes = INT64_MAX;
	}
	if (!has_fallen(pages, reading))
		return;
	release_crowded_pages(pages, reading, false);
	/* A fall that comes during the search may be of pages that it has passed. */
	pages->least_excess_bytes = MIN(pages->least_excess_bytes, excess(pages, reading));
	int64_t held_bytes = pages->bytes;
	bool is_complete = has_fallen(pages, reading) && search(pages, reading);
	pages->least_excess_bytes -= held_bytes - pages->bytes;
	if (has_fallen(pages, reading) && is_complete) {
		write_off(pages, reading, pages->least_excess_bytes);
		pages->search_usec = 0;
	}
}

static int by_age(const void *left, const void *right)
{
	const struct resident_page *a = left, *b = right;
	return COMPARE(a->touched_usec, b->touched_usec);
}

static int compare_kinds(const struct resident_page *a, const struct resident_page *b)
{
	return COMPARE(a->charge.stack, b->charge.stack) ?: COMPARE(!a->address, !b->address)
		?: COMPARE(a->charge.estimated, b->charge.estimated);
}

static int by_kind(const void *left, const void *right)
{
	const struct resident_page *a = left, *b = right;
	return compare_kinds(a, b) ?: COMPARE(a->charge.thread.tid, b->charge.thread.tid) ?: by_age(a, b);
}

/* Joins small pages of one stack in pairs. One of each, drawn by size, stands for both. */
static void thin(struct resident_pages *pages, struct random *random)
{
	uint64_t most_bytes = 4 * (uint64_t)pages->bytes / pages->pages.count;
	array_sort(&pages->pages, by_kind);
	for (size_t i = 0; i + 1 < pages->pages.count; i++) {
		struct resident_page *first = &pages->pages.items[i], *second = first + 1;
		uint64_t bytes = first->charge.bytes + second->charge.bytes;
		if (bytes > most_bytes || compare_kinds(first, second) != 0)
			continue;
		bool keeps_first = random_below(random, bytes) < first->charge.bytes;
		first->charge.bytes = keeps_first ? bytes : 0;
		second->charge.bytes = keeps_first ? 0 : bytes;
		i++;
	}
	remove_empty(pages);
	array_sort(&pages->pages, by_age);
	pages->most_pages = MAX(pages->pages.count * 5 / 4, MOST_PAGES);
}

void resident_pages_settle(struct resident_pages *pages, const struct page_reading *reading)
{
	if (pages->checks_left < MOST_SAVED_CHECKS)
		pages->checks_left += CHECKS_A_READING;
	struct unmapping_reading now = {clock_usec(reading), reading->resident_bytes,
					reading->tolerance_bytes};
	unmapping_follow_level(&pages->unmapping, now, excess(pages, reading));
	int64_t deficit = MAX(-excess(pages, reading), 0);
	int64_t absent_bytes = check_due_pages(pages, reading);
	if (absent_bytes > 0)
		settle_absent_pages(pages, reading, absent_bytes);
	explain_fall(pages, reading);
	unmapping_note_release(&pages->unmapping, now, -excess(pages, reading) - deficit);
	pages->standing_deficit_bytes =
		MIN(MAX(-excess(pages, reading), 0), (int64_t)reading->tolerance_bytes);
	remove_empty(pages);
	if (pages->pages.count > pages->most_pages)
		thin(pages, reading->random);
}

void resident_pages_release_all(struct resident_pages *pages, const struct page_reading *reading)
{
	array_for_each (page, &pages->pages)
		release(pages, reading, page, UINT64_MAX);
	resident_pages_deinit(pages);
	resident_pages_init(pages, reading->resident_bytes);
}
