#include "analysis/timeline.h"

#include "base/macros.h"

void timeline_deinit(struct timeline *timeline)
{
	array_deinit(&timeline->spans);
	array_deinit(&timeline->levels);
	array_deinit(&timeline->growth);
	array_deinit(&timeline->changes);
	array_deinit(&timeline->lasting);
	array_deinit(&timeline->heap);
	array_deinit(&timeline->leaks);
	array_deinit(&timeline->holders);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct activity_span *a = *(const struct activity_span *const *)left;
	const struct activity_span *b = *(const struct activity_span *const *)right;
	return COMPARE(a->activity.thread, b->activity.thread) ?: COMPARE(a, b);
}

void sort_spans_by_thread(span_list *spans)
{
	array_sort(spans, by_thread_and_time);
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
	array_sort(&timeline->changes, by_time);
	array_sort(&timeline->heap, by_time);
	array_sort(&timeline->leaks, by_time);
	sum_levels(timeline);
}
