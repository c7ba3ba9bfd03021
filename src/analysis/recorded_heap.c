#include "analysis/recorded_heap.h"

void recorded_heap_deinit(struct recorded_heap *heap)
{
	array_deinit(&heap->live);
	array_deinit(&heap->unfreed_at_exit);
	array_deinit(&heap->peak);
}

static void list_heap(struct id_map *ids, const struct heap_usage *usage, enum heap_usage_kind kind,
		      charge_list *charges)
{
	for (uint32_t row = 1; row <= table_count(&usage->sites); row++) {
		const struct heap_site *site = table_key(&usage->sites, row);
		struct charge charge = {
			.activity = {.thread = site->thread, .stack = site->stack},
			.allocator = view_copy_string(&ids->copier, site->allocator),
			.cost = heap_usage_cost(usage, row, kind),
		};
		if (charge.cost.amount && id_map_activity(ids, &charge.activity))
			array_push(charges, charge);
	}
}

void merge_heap(struct id_map *ids, struct run_totals *totals, struct recorded_heap *heap)
{
	struct heap_usage *usage = &totals->heap;
	heap->end_usec = totals->placement.offset_usec + ids->run->ending.duration_usec;
	list_heap(ids, usage, HEAP_UNFREED_AT_EXIT, &heap->unfreed_at_exit);
	if (totals->view.to_usec <= 0 || totals->view.from_usec > ids->run->ending.duration_usec)
		return;
	heap_usage_close(usage);

	AUTO_ARRAY charge_list allocated = {0};
	list_heap(ids, usage, HEAP_ALLOCATED, &allocated);
	add_charges(ids->profile, METRIC_ALLOC, &allocated);
	heap->live.count = 0;
	list_heap(ids, usage, HEAP_LIVE, &heap->live);
	if (usage->peak_bytes > heap->peak_bytes) {
		heap->peak.count = 0;
		list_heap(ids, usage, HEAP_AT_PEAK, &heap->peak);
		heap->peak_bytes = usage->peak_bytes;
		heap->peak_usec = usage->peak_usec + totals->placement.offset_usec;
	}
}

void charge_recorded_heap(struct profile *profile, const struct recorded_heap *heap)
{
	add_charges(profile, METRIC_LIVE, &heap->live);
	if (profile->view.from_usec <= heap->end_usec && profile->view.to_usec >= heap->end_usec)
		add_charges(profile, METRIC_LIVE, &heap->unfreed_at_exit);
	add_charges(profile, METRIC_PEAK, &heap->peak);
}
