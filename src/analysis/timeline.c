#include "analysis/timeline.h"

void timeline_add_level(struct timeline *timeline, struct table *last_levels,
			const struct run_totals *totals, const struct memory_level *level)
{
	if (level->ts_usec >= totals->view.to_usec)
		return;
	int64_t key[] = {(int64_t)totals->placement.recording, level->pid};
	struct memory_level *last = table_at(last_levels, key, sizeof key);
	/* A fall wraps around, and unwraps when the changes are summed. */
	array_push(&timeline->levels, (struct resident_level){
					      MAX(level->ts_usec, totals->view.from_usec) +
						      totals->placement.offset_usec,
					      level->anonymous_bytes - last->anonymous_bytes,
					      level->file_bytes - last->file_bytes,
					      level->shared_bytes - last->shared_bytes,
				      });
	*last = *level;
}

void timeline_add_run(struct timeline *timeline, const struct run_totals *totals,
		      struct id_map *ids)
{
	int64_t offset = totals->placement.offset_usec;
	timeline->exact &= totals->timeline.exact;
	array_for_each (span, &totals->timeline.spans) {
		span->start_usec += offset;
		span->end_usec += offset;
		if (id_map_activity(ids, &span->activity))
			array_push(&timeline->spans, *span);
	}
	array_for_each (growth, &totals->timeline.growth) {
		growth->ts_usec += offset;
		if (id_map_thread_and_stack(ids, &growth->thread, &growth->stack))
			array_push(&timeline->growth, *growth);
	}
	array_for_each (block, &totals->timeline.heap) {
		if (block->end_usec < totals->view.from_usec && !block->at_exit)
			continue;
		block->recording = (uint32_t)totals->placement.recording;
		block->start_usec += offset;
		if (block->end_usec != END_OF_TIME)
			block->end_usec += offset;
		block->allocator = id_map_string(ids, block->allocator);
		id_map_thread_and_stack(ids, &block->thread, &block->stack);
		array_push(&timeline->heap, *block);
	}
}

/* Every kind of item starts with its time. */
static int by_time(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void sum_levels(struct timeline *timeline)
{
	struct resident_level sum = {0};
	size_t count = 0;
	array_for_each (change, &timeline->levels) {
		if (count && change->ts_usec == sum.ts_usec)
			count--;
		sum.ts_usec = change->ts_usec;
		sum.anonymous_bytes += change->anonymous_bytes;
		sum.file_bytes += change->file_bytes;
		sum.shared_bytes += change->shared_bytes;
		timeline->levels.items[count++] = sum;
	}
	timeline->levels.count = count;
}

void timeline_finish(struct timeline *timeline, unsigned keep)
{
	if (!timeline->exact && !(keep & KEEP_WINDOW_SPANS))
		array_deinit(&timeline->spans);
	array_sort(&timeline->spans, by_time);
	array_sort(&timeline->levels, by_time);
	array_sort(&timeline->growth, by_time);
	array_sort(&timeline->heap, by_time);
	sum_levels(timeline);
}
