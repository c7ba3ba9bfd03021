#include "analysis/task_selection.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/* Tasks can await each other. */
enum { MOST_NESTED_TASKS = 64 };

typedef const struct listed_task *task_pointer;

static task_pointer awaiting(const struct table *by_id, task_pointer task)
{
	uint64_t key[] = {task->activity.thread, task->awaited_by};
	task_pointer *found = task->awaited_by ? table_find(by_id, key, sizeof key) : NULL;
	return found ? *found : NULL;
}

static bool has_stack(struct view_copier *copier, const struct table *by_id, task_pointer task)
{
	unsigned match = 0;
	for (int nesting = 0; task && nesting < MOST_NESTED_TASKS; nesting++) {
		match |= view_copier_match(copier, task->activity.stack);
		if (task->creator)
			match |= view_copier_match(copier, task->creator);
		task = awaiting(by_id, task);
	}
	return match_is_kept(match);
}

bool *select_listed_tasks(struct view_copier *copier, const struct window *window)
{
	const struct listed_task *first = window->task_list.items;
	AUTO(table_deinit) struct table by_id = TABLE_OF(task_pointer);
	array_for_each (task, &window->task_list) {
		uint64_t key[] = {task->activity.thread, task->id};
		*(task_pointer *)table_at(&by_id, key, sizeof key) = task;
	}
	bool *selected = xcalloc(window->task_list.count + 1, sizeof *selected);
	array_for_each (task, &window->task_list) {
		if (!view_has_phase(copier->view, &task->activity) ||
		    !view_copier_has_process(copier, task->activity.thread) ||
		    !has_stack(copier, &by_id, task))
			continue;
		for (task_pointer next = task; next && !selected[next - first];
		     next = awaiting(&by_id, next))
			selected[next - first] = true;
	}
	return selected;
}
