#include "record/heap_ledger.h"

#include "base/alloc.h"

#include <math.h>
#include <search.h>

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t ticket;
	struct heap_event sample; /* its size is 0 if the mapping was not sampled */
};

typedef ARRAY(struct mapping *) mapping_list;
typedef ARRAY(struct heap_event *) sample_list;

uint64_t heap_sample_weight(uint64_t size, uint64_t interval_bytes)
{
	return (uint64_t)llround((double)size / -expm1(-(double)size / (double)interval_bytes));
}

static void write_event(const struct heap_log *log, struct heap_event event)
{
	struct window *window = journal_window(log->journal);
	event.ts_usec = MAX(journal_time(log->journal, log->now_nsec), window->start_usec);
	array_push(&window->heap, event);
}

static void write_allocation(struct heap_log *log, struct heap_event *sample)
{
	sample->id = ++log->last_id;
	write_event(log, *sample);
}

static void write_free(const struct heap_log *log, const struct heap_event *sample, bool at_exit)
{
	write_event(log,
		    (struct heap_event){.id = sample->id, .is_free = true, .at_exit = at_exit});
}

void heap_ledger_deinit(struct heap_ledger *ledger)
{
	map_for_each (slot, &ledger->blocks)
		free(slot->value);
	map_deinit(&ledger->blocks);
	tdestroy(ledger->mappings, free);
	ledger->mappings = NULL;
}

void heap_ledger_allocate(struct heap_ledger *ledger, uint64_t ticket,
			  const struct heap_event *sample)
{
	struct heap_event *block = xcalloc(1, sizeof *block);
	*block = *sample;
	write_allocation(ledger->log, block);
	map_put(&ledger->blocks, ticket, block);
}

void heap_ledger_free(struct heap_ledger *ledger, uint64_t ticket)
{
	struct heap_event *block = map_remove(&ledger->blocks, ticket);
	if (block)
		write_free(ledger->log, block, false);
	free(block);
}

/* Mappings that overlap are equal, so a search finds one that overlaps the key. */
static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return (a->start >= b->end) - (a->end <= b->start);
}

static struct mapping *find_mapping(const struct heap_ledger *ledger, uint64_t start, uint64_t end)
{
	struct mapping key = {.start = start, .end = end};
	struct mapping **found = tfind(&key, &ledger->mappings, compare_mappings);
	return found && start < end ? *found : NULL;
}

static void insert_mapping(struct heap_ledger *ledger, struct mapping *mapping)
{
	if (!tsearch(mapping, &ledger->mappings, compare_mappings))
		abort(); /* out of memory */
}

static void add_mapping(struct heap_ledger *ledger, struct mapping mapping)
{
	if (mapping.sample.size)
		write_allocation(ledger->log, &mapping.sample);
	struct mapping *kept = xcalloc(1, sizeof *kept);
	*kept = mapping;
	insert_mapping(ledger, kept);
}

/* A part keeps its share of the weight. It is live, but is no new allocation. */
static void keep_part(struct heap_ledger *ledger, const struct mapping *whole, uint64_t start,
		      uint64_t end)
{
	if (start >= end)
		return;
	struct mapping part = {start, end, whole->ticket, whole->sample};
	if (whole->sample.size) {
		part.sample.size = MIN(end, whole->start + whole->sample.size) - start;
		part.sample.bytes = (uint64_t)((__uint128_t)whole->sample.bytes * part.sample.size /
					       whole->sample.size);
		part.sample.carried = true;
	}
	add_mapping(ledger, part);
}

/* The kernel maps and unmaps whole pages. */
static struct mapping pages_of(struct extent extent)
{
	uint64_t page = (uint64_t)getpagesize();
	return (struct mapping){.start = extent.address / page * page,
				.end = roundup(extent.address + extent.size, page)};
}

void heap_ledger_unmap(struct heap_ledger *ledger, uint64_t ticket, struct extent extent)
{
	struct mapping hole = pages_of(extent), *mapping;
	AUTO_ARRAY mapping_list newer = {0};
	while ((mapping = find_mapping(ledger, hole.start, hole.end))) {
		tdelete(mapping, &ledger->mappings, compare_mappings);
		if (mapping->ticket >= ticket) {
			array_push(&newer, mapping);
			continue;
		}
		if (mapping->sample.size)
			write_free(ledger->log, &mapping->sample, false);
		keep_part(ledger, mapping, mapping->start, hole.start);
		keep_part(ledger, mapping, hole.end, mapping->end);
		free(mapping);
	}
	array_for_each (spared, &newer)
		insert_mapping(ledger, *spared);
}

void heap_ledger_map(struct heap_ledger *ledger, uint64_t ticket, struct extent extent,
		     const struct heap_event *sample)
{
	heap_ledger_unmap(ledger, UINT64_MAX, extent);
	struct mapping mapping = pages_of(extent);
	mapping.ticket = ticket;
	if (sample)
		mapping.sample = *sample;
	add_mapping(ledger, mapping);
}

bool heap_ledger_is_mapped(const struct heap_ledger *ledger, uint64_t address)
{
	return find_mapping(ledger, address, address + 1);
}

static void list_mapping(const void *node, VISIT visit, void *samples)
{
	struct mapping *mapping = *(struct mapping *const *)node;
	if ((visit == postorder || visit == leaf) && mapping->sample.size)
		array_push((sample_list *)samples, &mapping->sample);
}

static sample_list list_samples(const struct heap_ledger *ledger)
{
	sample_list samples = {0};
	map_for_each (slot, &ledger->blocks)
		array_push(&samples, slot->value);
	twalk_r(ledger->mappings, list_mapping, &samples);
	return samples;
}

void heap_ledger_clear(struct heap_ledger *ledger, bool at_exit)
{
	AUTO_ARRAY sample_list samples = list_samples(ledger);
	array_for_each (sample, &samples)
		write_free(ledger->log, *sample, at_exit);
	heap_ledger_deinit(ledger);
}

void heap_ledger_carry(struct heap_ledger *ledger,
		       void (*renew)(void *context, struct heap_event *sample), void *context)
{
	AUTO_ARRAY sample_list samples = list_samples(ledger);
	array_for_each (sample, &samples) {
		renew(context, *sample);
		(*sample)->carried = true;
		write_allocation(ledger->log, *sample);
	}
}
