#include "export/html/timeline.h"

#include "analysis/jumps.h"
#include "export/html/columns.h"

struct numbered_span {
	uint32_t activity;
	const struct activity_span *span;
};

static int by_activity(const void *left, const void *right)
{
	const struct numbered_span *a = left, *b = right;
	return COMPARE(a->activity, b->activity) ?: COMPARE(a->span, b->span);
}

/* The page sums them by activity at every move of a drag, which is fastest in this order. */
static json_t *pack_spans(const struct timeline *timeline, struct numbering *numbering)
{
	AUTO_ARRAY ARRAY(struct numbered_span) sorted = {0};
	array_for_each (span, &timeline->spans) {
		uint32_t activity = numbering_activity_id(numbering, span->activity);
		array_push(&sorted, (struct numbered_span){activity, span});
	}
	array_sort(&sorted, by_activity);

	struct packed_table table = {
		.names = {"start", "length", "activity", "usec", "samples", "timed"}};
	array_for_each (item, &sorted) {
		const struct activity_span *span = item->span;
		packed_table_add(&table, span->start_usec, span->end_usec - span->start_usec,
				 item->activity, span->usec, span->samples, span->timed);
	}
	return packed_table_finish(&table);
}

static json_t *pack_levels(const struct timeline *timeline)
{
	struct packed_table table = {.names = {"time", "anonymous", "file", "shared"}};
	array_for_each (level, &timeline->levels)
		packed_table_add(&table, level->ts_usec, level->anonymous_bytes, level->file_bytes,
				 level->shared_bytes);
	return packed_table_finish(&table);
}

/* Memory is charged as running; a thread that the view leaves out has activity 0. */
static uint32_t memory_activity_id(struct numbering *numbering, thread_id thread, stack_id stack)
{
	struct activity activity = {.thread = thread, .stack = stack, .state = STATE_RUNNING};
	return thread ? numbering_activity_id(numbering, activity) : 0;
}

static json_t *pack_growth(const struct timeline *timeline, struct numbering *numbering)
{
	struct packed_table table = {.names = {"time", "activity", "bytes"}};
	array_for_each (growth, &timeline->growth)
		packed_table_add(&table, growth->ts_usec,
				 memory_activity_id(numbering, growth->thread, growth->stack),
				 growth->bytes);
	return packed_table_finish(&table);
}

static json_t *pack_changes(const struct timeline *timeline, struct numbering *numbering)
{
	struct packed_table table = {
		.names = {"time", "activity", "bytes", "released", "age", "cause"}};
	array_for_each (change, &timeline->changes)
		packed_table_add(&table, change->ts_usec,
				 memory_activity_id(numbering, change->thread, change->stack),
				 change->bytes, change->released,
				 change->ts_usec - change->touched_usec, change->cause);
	return packed_table_finish(&table);
}

static json_t *pack_blocks(const struct timeline *timeline, struct numbering *numbering)
{
	struct packed_table table = {.names = {"start", "end", "activity", "bytes", "carried",
					       "atExit", "recording", "size"}};
	array_for_each (block, &timeline->heap)
		packed_table_add(&table, block->start_usec, finite_time(block->end_usec),
				 memory_activity_id(numbering, block->thread, block->stack),
				 block->bytes, block->carried, block->at_exit, block->recording,
				 block->size);
	return packed_table_finish(&table);
}

static json_t *pack_leaks(const struct timeline *timeline, struct numbering *numbering)
{
	struct packed_table table = {.names = {"time", "activity", "bytes", "size"}};
	array_for_each (block, &timeline->leaks)
		packed_table_add(&table, block->ts_usec,
				 memory_activity_id(numbering, block->thread, block->stack),
				 block->bytes, block->size);
	return packed_table_finish(&table);
}

static json_t *pack_jumps(const struct timeline *timeline)
{
	struct packed_table table = {.names = {"from", "to", "thread", "bytes"}};
	AUTO_ARRAY jump_list jumps = find_jumps(timeline);
	array_for_each (jump, &jumps)
		packed_table_add(&table, jump->from_usec, jump->to_usec, jump->thread, jump->bytes);
	return packed_table_finish(&table);
}

void pack_timeline(json_t *packed, const struct profile *profile, struct numbering *numbering)
{
	const struct timeline *timeline = &profile->timeline;
	json_object_set_new(packed, "spans", pack_spans(timeline, numbering));
	json_object_set_new(packed, "levels", pack_levels(timeline));
	json_object_set_new(packed, "growth", pack_growth(timeline, numbering));
	json_object_set_new(packed, "jumps", pack_jumps(timeline));
	json_object_set_new(packed, "blocks", pack_blocks(timeline, numbering));
	if (timeline->leaks.count)
		json_object_set_new(packed, "leaks", pack_leaks(timeline, numbering));
	if (profile->resident.tracks_pages)
		json_object_set_new(packed, "changes", pack_changes(timeline, numbering));
}
