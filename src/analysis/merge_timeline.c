#include "analysis/merge_timeline.h"

void timeline_add_level(struct timeline *timeline, struct table *last_levels,
			const struct run_totals *totals, const struct memory_level *level)
{
	if (level->ts_usec >= totals->view.to_usec)
		return;
	int64_t key[] = {(int64_t)totals->placement.recording, level->pid};
	struct memory_level *last = table_at(last_levels, key, sizeof key);
	/*
	 * A decrease wraps around as an unsigned number, which cancels out when the changes are
	 * summed.
	 */
	array_push(&timeline->levels, (struct resident_level){
					      MAX(level->ts_usec, totals->view.from_usec) +
						      totals->placement.offset_usec,
					      level->anonymous_bytes - last->anonymous_bytes,
					      level->file_bytes - last->file_bytes,
					      level->shared_bytes - last->shared_bytes,
				      });
	*last = *level;
}

static void add_run(struct timeline *timeline, const struct run_totals *totals, struct id_map *ids)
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
	array_for_each (change, &totals->timeline.changes) {
		change->ts_usec += offset;
		change->touched_usec += offset;
		if (id_map_thread_and_stack(ids, &change->thread, &change->stack))
			array_push(&timeline->changes, *change);
	}
	array_for_each (block, &totals->timeline.heap) {
		if (block->end_usec < totals->view.from_usec && !block->at_exit)
			continue;
		block->recording = (uint32_t)totals->placement.recording;
		block->start_usec += offset;
		if (block->end_usec != END_OF_TIME)
			block->end_usec += offset;
		block->allocator = view_copy_string(&ids->copier, block->allocator);
		id_map_thread_and_stack(ids, &block->thread, &block->stack);
		array_push(&timeline->heap, *block);
	}
}

/* A run carries over the blocks that were live when the one before it ended. */
void merge_timeline(struct id_map *ids, const struct run_totals *totals, struct recorded_heap *heap)
{
	struct timeline *timeline = &ids->profile->timeline;
	if (totals->view.to_usec <= 0)
		return;
	for (size_t i = 0; i < heap->block_count; i++) {
		struct heap_block *block = &timeline->heap.items[heap->first_block + i];
		block->end_usec = MIN(block->end_usec, totals->placement.offset_usec);
	}
	heap->first_block = timeline->heap.count;
	add_run(timeline, totals, ids);
	heap->block_count = timeline->heap.count - heap->first_block;
}
