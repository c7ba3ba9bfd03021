#include "analysis/timeline.h"

void timeline_add_level(struct timeline *timeline, struct table *last_levels,
			const struct tally *tally, const struct memory_level *level)
{
	if (level->ts_usec >= tally->view.to_usec)
		return;
	int64_t key[] = {(int64_t)tally->placement.recording, level->pid};
	struct memory_level *last = table_at(last_levels, key, sizeof key);
	/* A fall wraps around, and unwraps when the changes are summed. */
	array_push(&timeline->levels, (struct resident_level){
					      MAX(level->ts_usec, tally->view.from_usec) +
						      tally->placement.offset_usec,
					      level->anonymous_bytes - last->anonymous_bytes,
					      level->file_bytes - last->file_bytes,
					      level->shared_bytes - last->shared_bytes,
				      });
	*last = *level;
}

void timeline_add_run(struct timeline *timeline, const struct tally *tally, struct import *import)
{
	int64_t offset = tally->placement.offset_usec;
	timeline->exact &= tally->timeline.exact;
	array_for_each (span, &tally->timeline.spans) {
		span->start_usec += offset;
		span->end_usec += offset;
		if (import_activity(import, &span->activity))
			array_push(&timeline->spans, *span);
	}
	array_for_each (growth, &tally->timeline.growth) {
		growth->ts_usec += offset;
		if (import_thread_and_stack(import, &growth->thread, &growth->stack))
			array_push(&timeline->growth, *growth);
	}
	array_for_each (block, &tally->timeline.heap) {
		if (block->end_usec < tally->view.from_usec && !block->at_exit)
			continue;
		block->recording = (uint32_t)tally->placement.recording;
		block->start_usec += offset;
		if (block->end_usec != END_OF_TIME)
			block->end_usec += offset;
		block->allocator = import_string(import, block->allocator);
		import_thread_and_stack(import, &block->thread, &block->stack);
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
