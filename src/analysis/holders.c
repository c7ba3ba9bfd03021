/*
 * A stream's holders only give proportions. The time is that of the entries, and it is divided
 * before the view merges stacks, since each stack has proportions of its own.
 */
#include "analysis/holders.h"

#include "analysis/tally.h"
#include "base/alloc.h"
#include "base/cleanup.h"

/* It has no padding. */
struct wait_key {
	int32_t pid;
	stack_id stack;
	string_id waits_on;
	thread_id thread; /* 0 unless the view chooses threads, and in the keys of holders */
};

struct waiters {
	uint64_t usec;
	thread_id thread; /* any of them */
	bool are_several;
};

/* The rows of the run's holders, in a list for each key. */
struct holder_index {
	const struct table *holders;
	struct table first_rows;
	uint32_t *next_rows;
};

static struct wait_key key_of(const struct run *run, const struct activity *waiter)
{
	return (struct wait_key){run_thread(run, waiter->thread)->pid, waiter->stack,
				 waiter->waits_on, 0};
}

static struct holder_index index_holders(const struct run *run, const struct table *holders)
{
	struct holder_index index = {holders, TABLE_OF(uint32_t),
				     xcalloc((size_t)table_count(holders) + 1, sizeof(uint32_t))};
	for (uint32_t row = table_count(holders); row > 0; row--) {
		const struct holding *holding = table_key(holders, row);
		struct wait_key key = key_of(run, &holding->waiter);
		uint32_t *first = table_at(&index.first_rows, &key, sizeof key);
		index.next_rows[row] = *first;
		*first = row;
	}
	return index;
}

static void holder_index_deinit(struct holder_index *index)
{
	table_deinit(&index->first_rows);
	free(index->next_rows);
}

static uint32_t first_row(const struct holder_index *index, struct wait_key key)
{
	key.thread = 0;
	const uint32_t *first = table_find(&index->first_rows, &key, sizeof key);
	return first ? *first : 0;
}

static struct table sum_waiters(struct id_map *ids, const struct run_totals *totals,
				const struct holder_index *index)
{
	struct table sums = TABLE_OF(struct waiters);
	for (uint32_t row = 1; row <= table_count(&totals->samples); row++) {
		const struct activity *activity = table_key(&totals->samples, row);
		struct wait_key key = key_of(ids->run, activity);
		if (!activity->waits_on || !first_row(index, key) ||
		    !view_copier_has_stack(&ids->copier, activity->stack) ||
		    !view_copier_has_thread(&ids->copier, activity->thread))
			continue;
		key.thread = totals->view.threads.count ? activity->thread : 0;
		struct waiters *waiters = table_at(&sums, &key, sizeof key);
		waiters->usec += *(uint64_t *)table_value(&totals->samples, row) *
				 (uint64_t)totals->interval_usec;
		waiters->are_several |= waiters->thread && waiters->thread != activity->thread;
		waiters->thread = activity->thread;
	}
	return sums;
}

/* The counts are of all who waited at a stack, so a lone waiter may be among its holders. */
static uint64_t count_for(const struct holder_index *index, uint32_t row,
			  const struct waiters *waiters)
{
	const struct holding *holding = table_key(index->holders, row);
	if (!waiters->are_several && holding->holder.thread == waiters->thread &&
	    !holding->deadlocked)
		return 0;
	return *(uint64_t *)table_value(index->holders, row);
}

static struct held_wait copy_holding(struct id_map *ids, const struct holding *holding)
{
	struct view_copier *copier = &ids->copier;
	struct activity holder = holding->holder;
	struct held_wait held = {
		.stack = view_copy_stack(copier, holding->waiter.thread, holding->waiter.stack),
		.waits_on = view_copy_string(copier, holding->waiter.waits_on),
		.holder = {.stack = view_copy_stack(copier, holder.thread, holder.stack),
			   .state = holder.state,
			   .syscall = view_copy_string(copier, holder.syscall),
			   .queued = holder.queued,
			   .waits_on = view_copy_string(copier, holder.waits_on)},
		.through = view_copy_string(copier, holding->through),
		.deadlocked = holding->deadlocked,
	};
	if (holder.thread) {
		const struct run_thread *thread = run_thread(ids->run, holder.thread);
		held.pid = thread->pid;
		held.tid = thread->tid;
		held.thread_name = catalog_add_string(copier->to, thread->name);
	}
	return held;
}

/* Running sums are rounded, so that the parts add up to the whole. */
static void divide(struct id_map *ids, const struct holder_index *index, uint32_t first,
		   const struct waiters *waiters)
{
	uint64_t total = 0, counted = 0, charged = 0;
	for (uint32_t row = first; row; row = index->next_rows[row])
		total += count_for(index, row, waiters);
	for (uint32_t row = first; total && row; row = index->next_rows[row]) {
		counted += count_for(index, row, waiters);
		uint64_t usec = (uint64_t)((__uint128_t)waiters->usec * counted / total) - charged;
		if (!usec)
			continue;
		struct held_wait held = copy_holding(ids, table_key(index->holders, row));
		tally_add(&ids->profile->held_waits, &held, sizeof held, usec);
		charged += usec;
	}
}

static void merge_held_waits(struct id_map *ids, const struct run_totals *totals)
{
	AUTO(holder_index_deinit)
	struct holder_index index = index_holders(ids->run, &totals->holders);
	AUTO(table_deinit) struct table sums = sum_waiters(ids, totals, &index);
	for (uint32_t row = 1; row <= table_count(&sums); row++)
		divide(ids, &index,
		       first_row(&index, *(const struct wait_key *)table_key(&sums, row)),
		       table_value(&sums, row));
}

static void merge_holder_spans(struct id_map *ids, const struct run_totals *totals)
{
	int64_t offset = totals->placement.offset_usec;
	array_for_each (item, &totals->holdings) {
		const struct activity *waiter = &item->entry.holding.waiter;
		if (!view_copier_has_stack(&ids->copier, waiter->stack) ||
		    !view_copier_has_process(&ids->copier, waiter->thread))
			continue;
		struct held_wait held = copy_holding(ids, &item->entry.holding);
		array_push(&ids->profile->timeline.holders,
			   (struct holder_span){item->start_usec + offset, item->end_usec + offset,
						run_thread(ids->run, waiter->thread)->pid,
						held.stack, held.waits_on, held.holder.stack,
						held.deadlocked ? 0 : held.tid, item->entry.count});
	}
}

void merge_holders(struct id_map *ids, const struct run_totals *totals)
{
	if (table_count(&totals->holders))
		merge_held_waits(ids, totals);
	merge_holder_spans(ids, totals);
}
