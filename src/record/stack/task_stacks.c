#include "record/stack/task_stacks.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "record/stack/intern.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
	READ_ATTEMPTS = 2,
	MOST_NESTED_TASKS = 64,
	/* Some programs name each request's task, and each name would make new stacks. */
	MOST_NAMES = 256,
	MOST_FOLDED_NAMES = 256,
	LONGEST_NAME = 100,
};

void task_stacks_deinit(struct task_stacks *stacks)
{
	array_deinit(&stacks->task.frames.frames);
	map_deinit(&stacks->awaiting);
	interner_deinit(&stacks->names);
}

void task_stacks_begin(struct task_stacks *stacks, struct runtime_set *runtimes,
		       struct runtime *runtime)
{
	stacks->runtimes = runtimes;
	stacks->runtime = runtime;
	map_deinit(&stacks->awaiting);
}

static enum task_result read_task(struct task_stacks *stacks, uint64_t address)
{
	struct task *task = &stacks->task;
	enum task_result result = TASK_TORN;
	for (int attempt = 0; attempt < READ_ATTEMPTS && result == TASK_TORN; attempt++) {
		*task = (struct task){.frames.frames = task->frames.frames};
		task->frames.frames.count = 0;
		result = stacks->runtime->ops->read_task(stacks->runtime, address, task);
	}
	diagnostics_count(&stacks->buffer->diagnostics, STAT_TASK_READS, result != TASK_ABSENT);
	diagnostics_count(&stacks->buffer->diagnostics, STAT_TASKS_REJECTED, result == TASK_TORN);
	return result;
}

/* The thread was sampled a moment ago, when it may have run another task. */
static bool add_frames_of_thread(struct task_stacks *stacks, raw_frame_list *frames)
{
	const struct task *task = &stacks->task;
	const struct raw_stack *stack = stacks->thread_stack(
		stacks->context, runtime_set_outer_id(stacks->runtimes, task->inner_tid));
	uint32_t depth = stack ? stack->depth : 0;
	for (; depth > 0; depth--) {
		const struct raw_frame *frame = stack->frames[depth - 1];
		if (frame->image == stacks->runtime->image && task->entry_start <= frame->address &&
		    frame->address < task->entry_end)
			break;
	}
	for (uint32_t i = 0; i < depth; i++)
		array_push(frames, stack->frames[i]);
	return depth > 0;
}

static void add_own_frames(struct task_stacks *stacks, raw_frame_list *frames)
{
	struct stack_table *table = &stacks->buffer->stacks;
	if (stacks->task.inner_tid) {
		if (add_frames_of_thread(stacks, frames))
			return;
		array_push(frames, stack_table_marker_frame(table, BETWEEN_SAMPLES));
	}
	intern_frames(table, &stacks->task.frames, frames);
}

static bool admit_name(struct interner *names, const char *name, uint32_t most)
{
	return interner_find(names, name, strlen(name)) ||
	       (interner_count(names) < most && interner_add(names, name, strlen(name)));
}

/* "worker-17" becomes "worker-N". */
static void fold_numbers(char *name)
{
	char *kept = name;
	for (const char *next = name; *next; next++) {
		if (!isdigit((unsigned char)*next))
			*kept++ = *next;
		else if (!isdigit((unsigned char)next[1]))
			*kept++ = 'N';
	}
	*kept = '\0';
}

static const struct raw_frame *marker_of_task(struct task_stacks *stacks)
{
	const struct task *task = &stacks->task;
	char name[LONGEST_NAME + 1] = "", marker[2 * LONGEST_NAME];
	if (task->name && !task->has_default_name) {
		bool is_whole = snprintf(name, sizeof name, "%s", task->name) <= LONGEST_NAME;
		if (!admit_name(&stacks->names, name, MOST_NAMES)) {
			is_whole = false;
			fold_numbers(name);
			if (!admit_name(&stacks->names, name, MOST_NAMES + MOST_FOLDED_NAMES))
				name[0] = '\0';
		}
		diagnostics_count(&stacks->buffer->diagnostics, STAT_TASK_NAMES_FOLDED, !is_whole);
	}
	snprintf(marker, sizeof marker, "[%s%s%s]", task->kind, *name ? " " : "", name);
	return stack_table_marker_frame(&stacks->buffer->stacks, marker);
}

static const struct raw_stack *stack_of_awaiting(struct task_stacks *stacks, uint64_t address,
						 uint64_t place, int nesting);

/* `frames` has those of the task that was read last. This may read others. */
static const struct raw_stack *complete_stack(struct task_stacks *stacks, raw_frame_list *frames,
					      int nesting)
{
	struct stack_table *table = &stacks->buffer->stacks;
	const struct task *task = &stacks->task;
	bool truncated = task->frames.truncated;
	array_push(frames, marker_of_task(stacks));
	if (task->awaited_by) {
		const struct raw_stack *above =
			stack_of_awaiting(stacks, task->awaited_by, task->awaited_place, nesting);
		for (uint32_t i = 0; above && i < above->depth; i++)
			array_push(frames, above->frames[i]);
		truncated |= !above || above->truncated;
	} else if (task->creator) {
		array_push(frames, intern_frame(table, task->creator));
	}
	return stack_table_stack(table, frames, truncated);
}

/* NULL if it cannot be read or has moved on. Tasks can await each other, which the limit on nesting
 * ends. */
static const struct raw_stack *stack_of_awaiting(struct task_stacks *stacks, uint64_t address,
						 uint64_t place, int nesting)
{
	uint64_t key = address ^ place;
	const struct raw_stack *stack = map_get(&stacks->awaiting, key);
	if (stack || nesting == MOST_NESTED_TASKS || read_task(stacks, address) != TASK_READ ||
	    (place && place != stacks->task.place))
		return stack;
	AUTO_ARRAY raw_frame_list frames = {0};
	add_own_frames(stacks, &frames);
	stack = complete_stack(stacks, &frames, nesting + 1);
	map_put(&stacks->awaiting, key, (void *)stack);
	return stack;
}

static struct raw_activity activity_in(const struct task_stacks *stacks, enum task_state state,
				       const struct raw_stack *stack)
{
	struct raw_activity activity = state == TASK_WAITING ? waiting_in(stack, NO_SYSCALL)
				       : state == TASK_READY ? queued_in(stack)
							     : running_in(stack);
	activity.thread = (struct thread_key){stacks->runtime->pid, stacks->runtime->pid};
	return activity;
}

static struct task_sample sample_of_read(struct task_stacks *stacks, raw_frame_list *frames)
{
	const struct task *task = &stacks->task;
	enum task_state state = task->state;
	bool is_counted = !task->awaits_tasks;
	AUTO_FREE char *reason = task->wait_reason ? xstrdup(task->wait_reason) : NULL;
	const struct raw_stack *stack = complete_stack(stacks, frames, 0);
	stack = stack_table_waiting(&stacks->buffer->stacks, stack, reason);
	return (struct task_sample){TASK_READ, activity_in(stacks, state, stack), is_counted};
}

/* Only a task that runs can change. */
static struct task_sample sample_of_torn(struct task_stacks *stacks)
{
	const struct raw_stack *stack =
		stack_table_marker(&stacks->buffer->stacks, "[changed while read]", false);
	return (struct task_sample){TASK_TORN, activity_in(stacks, TASK_RUNNING, stack), true};
}

struct task_sample task_stacks_sample(struct task_stacks *stacks, uint64_t address)
{
	enum task_result result = read_task(stacks, address);
	if (result != TASK_READ)
		return result == TASK_TORN ? sample_of_torn(stacks)
					   : (struct task_sample){.result = result};
	AUTO_ARRAY raw_frame_list frames = {0};
	add_own_frames(stacks, &frames);
	return sample_of_read(stacks, &frames);
}

static void list_task(struct task_stacks *stacks, uint64_t address)
{
	struct stack_table *table = &stacks->buffer->stacks;
	const struct task *task = &stacks->task;
	if (read_task(stacks, address) != TASK_READ)
		return;
	AUTO_ARRAY raw_frame_list frames = {0};
	add_own_frames(stacks, &frames);
	const struct raw_stack *own =
		frames.count ? stack_table_stack(table, &frames, task->frames.truncated)
			     : stack_table_marker(table, "[no frames]", task->frames.truncated);
	const struct raw_frame *creator = task->creator ? intern_frame(table, task->creator) : NULL;
	sample_buffer_add_listed_task(
		stacks->buffer,
		(struct raw_listed_task){
			.activity = activity_in(stacks, task->state,
						stack_table_waiting(table, own, task->wait_reason)),
			.kind = task->kind,
			.name = task->name && *task->name ? xstrdup(task->name) : NULL,
			.id = task->number ?: address,
			.awaited_by = task->awaited_by,
			.creator = creator ? stack_table_stack(table,
							       &(raw_frame_list){&creator, 1, 1},
							       false)
					   : NULL,
		});
	struct task_sample sample = sample_of_read(stacks, &frames);
	if (sample.is_counted)
		sample_buffer_add_task_samples(stacks->buffer, &sample.activity, 1);
}

void task_stacks_list_all(struct task_stacks *stacks, struct runtime_set *runtimes)
{
	for (size_t place = 0; place < runtime_set_size(runtimes); place++) {
		struct runtime *runtime = runtime_set_at(runtimes, place);
		if (!runtime || !runtime->ops->list_tasks)
			continue;
		task_stacks_begin(stacks, runtimes, runtime);
		const struct task_listing *listing = runtime->ops->list_tasks(runtime, TASKS_ALL);
		array_for_each (address, &listing->tasks)
			list_task(stacks, *address);
	}
}
