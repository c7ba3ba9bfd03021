#include "analysis/memory_events.h"

memory_event_list list_memory_events(const struct profile *profile)
{
	memory_event_list events = {0};
	enum metric metric = profile->view.metric;
	if (metric == METRIC_RSS) {
		array_for_each (growth, &profile->timeline.lasting)
			array_push(&events, (struct memory_event){growth->ts_usec, growth->thread,
								  growth->stack, 0, growth->bytes});
	} else if (metric == METRIC_ALLOC) {
		array_for_each (block, &profile->timeline.heap)
			if (block->thread && !block->carried &&
			    view_has_time(&profile->view, block->start_usec))
				array_push(&events,
					   (struct memory_event){block->start_usec, block->thread,
								 block->stack, block->allocator,
								 block->bytes});
	} else if (metric == METRIC_LEAKED) {
		array_for_each (block, &profile->timeline.leaks)
			array_push(&events, (struct memory_event){block->ts_usec, block->thread,
								  block->stack, block->allocator,
								  block->bytes});
	} else if (!metric_is_time(metric)) {
		int64_t usec = metric == METRIC_PEAK ? profile->peak_usec : profile->end_usec;
		for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
			const struct profile_entry *entry = profile_entry(profile, row);
			if (entry->costs[metric].amount)
				array_push(&events, (struct memory_event){
							    usec, entry->activity.thread,
							    entry->activity.stack, entry->allocator,
							    entry->costs[metric].amount});
		}
	}
	return events;
}
