#include "model/window.h"

void window_clear(struct window *window)
{
	window->entries.count = 0;
	window->raw.count = 0;
	window->levels.count = 0;
	window->growth.count = 0;
	window->pages.count = 0;
	window->heap.count = 0;
	window->holders.count = 0;
	window->tasks.count = 0;
	window->loop_blocks.count = 0;
	window->locks.count = 0;
	window->gil_holders.count = 0;
	window->task_list.count = 0;
}

void window_deinit(struct window *window)
{
	array_deinit(&window->entries);
	array_deinit(&window->raw);
	array_deinit(&window->levels);
	array_deinit(&window->growth);
	array_deinit(&window->pages);
	array_deinit(&window->heap);
	array_deinit(&window->holders);
	array_deinit(&window->tasks);
	array_deinit(&window->loop_blocks);
	array_deinit(&window->locks);
	array_deinit(&window->gil_holders);
	array_deinit(&window->task_list);
}

bool window_is_timed(const struct window *window)
{
	__uint128_t counted = 0, timed = 0;
	array_for_each (entry, &window->entries)
		counted += entry->count;
	array_for_each (sample, &window->raw)
		timed += sample->count;
	return counted == timed;
}
