#include "record/account/live_allocations.h"

#include "base/alloc.h"

#include <math.h>

/* Keeps weights well within a stream's numbers. */
#define LONGEST_INTERVAL_BYTES 0x1p44

struct live_mapping {
	struct interval range;
	uint64_t ticket;
	struct raw_heap_event sample; /* its size is 0 if the mapping was not sampled */
	bool is_reserved;	      /* it has no access, and so no sample */
};

typedef ARRAY(struct raw_heap_event *) sample_list;
typedef ARRAY(struct interval) range_list;

enum access { RESERVED = 1, USABLE = 2 };

static double chance_of_a_sample(uint64_t size, uint64_t interval_bytes)
{
	return -expm1(-(double)size / (double)interval_bytes);
}

uint64_t heap_sample_weight(uint64_t size, uint64_t interval_bytes)
{
	return (uint64_t)llround((double)size / chance_of_a_sample(size, interval_bytes));
}

uint64_t heap_sample_thin(uint64_t size, uint64_t interval_bytes, double thinning,
			  struct random *random)
{
	uint64_t longer = (uint64_t)MIN((double)interval_bytes * thinning, LONGEST_INTERVAL_BYTES);
	if (longer <= interval_bytes)
		return heap_sample_weight(size, interval_bytes);
	double uniform = (double)(random_next(random) >> 11) * 0x1p-53;
	bool is_kept = uniform * chance_of_a_sample(size, interval_bytes) <
		       chance_of_a_sample(size, longer);
	return is_kept ? heap_sample_weight(size, longer) : 0;
}

void heap_log_advance(struct heap_log *log, int64_t nsec)
{
	log->now_nsec = MAX(log->now_nsec, nsec);
}

static void write_event(const struct heap_log *log, struct raw_heap_event event)
{
	sample_buffer_add_heap_event(log->buffer, log->now_nsec, event);
}

static void write_allocation(struct heap_log *log, struct raw_heap_event *sample)
{
	sample->serial = ++log->last_serial;
	raw_stack_hold(sample->stack);
	write_event(log, *sample);
}

static void write_free(const struct heap_log *log, const struct raw_heap_event *sample,
		       bool at_exit)
{
	write_event(log, (struct raw_heap_event){
				 .serial = sample->serial, .is_free = true, .at_exit = at_exit});
}

static void list_mapping(void *samples, void *item)
{
	struct live_mapping *mapping = item;
	if (mapping->sample.size)
		array_push((sample_list *)samples, &mapping->sample);
}

static sample_list list_samples(const struct live_allocations *live)
{
	sample_list samples = {0};
	map_for_each (slot, &live->blocks)
		array_push(&samples, slot->value);
	interval_tree_for_each(&live->mappings, list_mapping, &samples);
	return samples;
}

void live_allocations_deinit(struct live_allocations *live)
{
	AUTO_ARRAY sample_list samples = list_samples(live);
	array_for_each (sample, &samples)
		raw_stack_release((*sample)->stack);
	map_for_each (slot, &live->blocks)
		free(slot->value);
	map_deinit(&live->blocks);
	interval_tree_deinit(&live->mappings);
}

bool live_allocations_any(const struct live_allocations *live)
{
	return live->blocks.count > 0 || !interval_tree_is_empty(&live->mappings);
}

void live_allocations_add(struct live_allocations *live, uint64_t ticket,
			  const struct raw_heap_event *sample)
{
	struct raw_heap_event *block = xduplicate(sample, sizeof *sample);
	write_allocation(live->log, block);
	map_put(&live->blocks, ticket, block);
}

void live_allocations_free(struct live_allocations *live, uint64_t ticket)
{
	struct raw_heap_event *block = map_remove(&live->blocks, ticket);
	if (!block)
		return;
	write_free(live->log, block, false);
	raw_stack_release(block->stack);
	free(block);
}

static void add_mapping(struct live_allocations *live, struct live_mapping mapping)
{
	if (mapping.sample.size)
		write_allocation(live->log, &mapping.sample);
	interval_tree_insert(&live->mappings, xduplicate(&mapping, sizeof mapping));
}

/* A part of a sampled mapping keeps its share of the weight. */
static struct raw_heap_event share_of(const struct raw_heap_event *whole, uint64_t size)
{
	struct raw_heap_event part = *whole;
	part.size = size;
	part.bytes = (uint64_t)((__uint128_t)whole->bytes * size / whole->size);
	return part;
}

/* The part is live, but is no new allocation. */
static void keep_part(struct live_allocations *live, const struct live_mapping *whole,
		      uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	struct live_mapping part = {{start, end}, whole->ticket, whole->sample, whole->is_reserved};
	if (whole->sample.size) {
		part.sample = share_of(&whole->sample,
				       MIN(end, whole->range.start + whole->sample.size) - start);
		part.sample.carried = true;
	}
	add_mapping(live, part);
}

/* The kernel maps and unmaps whole pages. */
static struct interval pages_of(const struct live_allocations *live, uint64_t address,
				uint64_t size)
{
	uint64_t page = live->log->page_bytes;
	return (struct interval){address / page * page, roundup(address + size, page)};
}

/* Takes the hole out of the mappings that are older than the ticket, and gives the parts in it. */
static range_list cut_out(struct live_allocations *live, uint64_t ticket, struct interval hole,
			  enum access access)
{
	range_list parts = {0};
	AUTO_ARRAY ARRAY(struct live_mapping *) spared = {0};
	struct live_mapping *mapping;
	while ((mapping = interval_tree_take_overlap(&live->mappings, hole))) {
		if (mapping->ticket >= ticket ||
		    !(access & (mapping->is_reserved ? RESERVED : USABLE))) {
			array_push(&spared, mapping);
			continue;
		}
		if (mapping->sample.size) {
			write_free(live->log, &mapping->sample, false);
			raw_stack_release(mapping->sample.stack);
		}
		keep_part(live, mapping, mapping->range.start, hole.start);
		keep_part(live, mapping, hole.end, mapping->range.end);
		array_push(&parts, (struct interval){MAX(mapping->range.start, hole.start),
						     MIN(mapping->range.end, hole.end)});
		free(mapping);
	}
	array_for_each (kept, &spared)
		interval_tree_insert(&live->mappings, *kept);
	return parts;
}

void live_allocations_unmap(struct live_allocations *live, uint64_t ticket, uint64_t address,
			    uint64_t size)
{
	range_list parts = cut_out(live, ticket, pages_of(live, address, size), RESERVED | USABLE);
	array_deinit(&parts);
}

void live_allocations_map(struct live_allocations *live, uint64_t ticket, uint64_t address,
			  uint64_t size, const struct raw_heap_event *sample)
{
	live_allocations_unmap(live, UINT64_MAX, address, size);
	struct live_mapping mapping = {.range = pages_of(live, address, size), .ticket = ticket};
	if (sample)
		mapping.sample = *sample;
	add_mapping(live, mapping);
}

bool live_allocations_is_mapped(const struct live_allocations *live, uint64_t address)
{
	const struct live_mapping *mapping = interval_tree_find(&live->mappings, address);
	return mapping && !mapping->is_reserved;
}

void live_allocations_reserve(struct live_allocations *live, uint64_t ticket, uint64_t address,
			      uint64_t size)
{
	live_allocations_unmap(live, UINT64_MAX, address, size);
	add_mapping(live, (struct live_mapping){pages_of(live, address, size), ticket,
						.is_reserved = true});
}

void live_allocations_commit(struct live_allocations *live, uint64_t ticket, uint64_t address,
			     uint64_t size, const struct raw_heap_event *sample)
{
	AUTO_ARRAY range_list parts =
		cut_out(live, ticket, pages_of(live, address, size), RESERVED);
	array_for_each (range, &parts) {
		struct live_mapping part = {*range, .ticket = ticket};
		if (sample)
			part.sample =
				share_of(sample, MIN(range->end, address + size) - range->start);
		add_mapping(live, part);
	}
}

void live_allocations_decommit(struct live_allocations *live, uint64_t ticket, uint64_t address,
			       uint64_t size)
{
	AUTO_ARRAY range_list parts = cut_out(live, ticket, pages_of(live, address, size), USABLE);
	array_for_each (range, &parts)
		add_mapping(live, (struct live_mapping){*range, ticket, .is_reserved = true});
}

void live_allocations_add_older(struct live_allocations *live, struct interval range,
				bool is_reserved)
{
	struct live_mapping *known = interval_tree_take_overlap(&live->mappings, range);
	if (known)
		interval_tree_insert(&live->mappings, known);
	else if (range.start < range.end)
		add_mapping(live, (struct live_mapping){range, .is_reserved = is_reserved});
}

static void inherit_mapping(void *child, void *item)
{
	const struct live_mapping *mapping = item;
	live_allocations_add_older(child, mapping->range, mapping->is_reserved);
}

void live_allocations_inherit(struct live_allocations *child, const struct live_allocations *parent)
{
	interval_tree_for_each(&parent->mappings, inherit_mapping, child);
}

void live_allocations_free_all(struct live_allocations *live, bool at_exit)
{
	AUTO_ARRAY sample_list samples = list_samples(live);
	array_for_each (sample, &samples)
		write_free(live->log, *sample, at_exit);
	live_allocations_deinit(live);
}

static int by_serial(const void *left, const void *right)
{
	const struct raw_heap_event *const *a = left, *const *b = right;
	return COMPARE((*a)->serial, (*b)->serial);
}

/* Among blocks that look alike, only their order tells a reader which is which. */
void live_allocations_restate(struct live_allocations *live)
{
	AUTO_ARRAY sample_list samples = list_samples(live);
	array_sort(&samples, by_serial);
	array_for_each (sample, &samples) {
		(*sample)->carried = true;
		write_event(live->log, **sample);
	}
}
