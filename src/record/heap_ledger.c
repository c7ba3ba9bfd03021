#include "record/heap_ledger.h"

#include "base/alloc.h"

#include <math.h>

struct mapping {
	struct interval range;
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
	interval_tree_deinit(&ledger->mappings);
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

static void add_mapping(struct heap_ledger *ledger, struct mapping mapping)
{
	if (mapping.sample.size)
		write_allocation(ledger->log, &mapping.sample);
	struct mapping *kept = xcalloc(1, sizeof *kept);
	*kept = mapping;
	interval_tree_insert(&ledger->mappings, kept);
}

/* A part keeps its share of the weight. It is live, but is no new allocation. */
static void keep_part(struct heap_ledger *ledger, const struct mapping *whole, uint64_t start,
		      uint64_t end)
{
	if (start >= end)
		return;
	struct mapping part = {{start, end}, whole->ticket, whole->sample};
	if (whole->sample.size) {
		part.sample.size = MIN(end, whole->range.start + whole->sample.size) - start;
		part.sample.bytes = (uint64_t)((__uint128_t)whole->sample.bytes * part.sample.size /
					       whole->sample.size);
		part.sample.carried = true;
	}
	add_mapping(ledger, part);
}

/* The kernel maps and unmaps whole pages. */
static struct interval pages_of(struct extent extent)
{
	uint64_t page = (uint64_t)getpagesize();
	return (struct interval){.start = extent.address / page * page,
				 .end = roundup(extent.address + extent.size, page)};
}

void heap_ledger_unmap(struct heap_ledger *ledger, uint64_t ticket, struct extent extent)
{
	struct interval hole = pages_of(extent);
	struct mapping *mapping;
	AUTO_ARRAY mapping_list newer = {0};
	while ((mapping = interval_tree_take_overlap(&ledger->mappings, hole))) {
		if (mapping->ticket >= ticket) {
			array_push(&newer, mapping);
			continue;
		}
		if (mapping->sample.size)
			write_free(ledger->log, &mapping->sample, false);
		keep_part(ledger, mapping, mapping->range.start, hole.start);
		keep_part(ledger, mapping, hole.end, mapping->range.end);
		free(mapping);
	}
	array_for_each (spared, &newer)
		interval_tree_insert(&ledger->mappings, *spared);
}

void heap_ledger_map(struct heap_ledger *ledger, uint64_t ticket, struct extent extent,
		     const struct heap_event *sample)
{
	heap_ledger_unmap(ledger, UINT64_MAX, extent);
	struct mapping mapping = {.range = pages_of(extent), .ticket = ticket};
	if (sample)
		mapping.sample = *sample;
	add_mapping(ledger, mapping);
}

bool heap_ledger_is_mapped(const struct heap_ledger *ledger, uint64_t address)
{
	return interval_tree_find(&ledger->mappings, address);
}

static void list_mapping(void *samples, void *item)
{
	struct mapping *mapping = item;
	if (mapping->sample.size)
		array_push((sample_list *)samples, &mapping->sample);
}

static sample_list list_samples(const struct heap_ledger *ledger)
{
	sample_list samples = {0};
	map_for_each (slot, &ledger->blocks)
		array_push(&samples, slot->value);
	interval_tree_for_each(&ledger->mappings, list_mapping, &samples);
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
