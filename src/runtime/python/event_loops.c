#include "runtime/python/event_loops.h"

#include <limits.h>

enum { SEARCHED_THREADS = 16, CONTEXT_LIMIT = 64, DEQUE_STATE_AT = 40 };
enum { HOLDER_LOOP_AT = 0, HOLDER_PID_AT = 8 };

void event_loops_deinit(struct event_loops *loops)
{
	array_deinit(&loops->running);
	array_deinit(&loops->prefetch);
}

static uint64_t loop_of_thread(struct asyncio_module *module, const struct thread_state *thread)
{
	struct inspector *inspector = &module->inspector;
	struct python_memory target = inspector->target;
	uint64_t loop = 0;
	if (!thread->tid || !thread_state_check(thread, target))
		return 0;
	if (module->running_loop_at) {
		loop = python_read_word(target, thread->address, module->running_loop_at);
	} else if (inspector->layout->thread.dict) {
		uint64_t dict =
			python_read_word(target, thread->address, inspector->layout->thread.dict);
		loop = python_dict_get_key(target, dict, &module->keys.running_loop);
		/* Before 3.12, the child of a fork keeps its parent's holder. */
		if (inspector_kind(inspector, loop) == KIND_LOOP_HOLDER &&
		    (pid_t)inspector_field(inspector, loop, HOLDER_PID_AT) ==
			    inspector->states.leader)
			loop = inspector_field(inspector, loop, HOLDER_LOOP_AT);
	}
	return inspector_kind(inspector, loop) == KIND_OTHER ? loop : 0;
}

static bool is_known(const struct event_loops *loops, const struct thread_state *thread)
{
	array_for_each (loop, &loops->running)
		if (loop->thread.address == thread->address)
			return true;
	return false;
}

void event_loops_update(struct event_loops *loops)
{
	struct inspector *inspector = &loops->module->inspector;
	inspector_snapshot(inspector, &loops->prefetch);
	for (size_t i = loops->running.count; i-- > 0;) {
		const struct event_loop *loop = &loops->running.items[i];
		if (loop_of_thread(loops->module, &loop->thread) != loop->object)
			array_swap_remove(&loops->running, i);
	}
	const state_list *threads = inspector_threads(inspector);
	size_t count = loops->next_thread ? MIN(threads->count, SEARCHED_THREADS) : threads->count;
	for (size_t i = 0; i < count; i++) {
		const struct thread_state *thread =
			&threads->items[loops->next_thread++ % threads->count];
		uint64_t loop = is_known(loops, thread) ? 0 : loop_of_thread(loops->module, thread);
		if (loop)
			array_push(&loops->running, (struct event_loop){loop, *thread, UINT_MAX});
	}
}

const struct thread_state *event_loops_thread_of(const struct event_loops *loops, uint64_t loop)
{
	array_for_each (running, &loops->running)
		if (running->object == loop)
			return &running->thread;
	return NULL;
}

static unsigned context_depth(const struct inspector *inspector, struct python_memory target,
			      uint64_t thread)
{
	int32_t body = target.layout->at.object_size;
	uint64_t context = python_read_word(target, thread, inspector->layout->thread.context);
	unsigned depth = 0;
	for (; depth < CONTEXT_LIMIT && python_read_int(target, context, body + CONTEXT_ENTERED_AT);
	     depth++)
		context = python_read_word(target, context, body + CONTEXT_PREVIOUS_AT);
	return depth;
}

/* It rises whenever the thread enters or leaves a context. */
static uint64_t context_version(const struct inspector *inspector, struct python_memory target,
				uint64_t thread)
{
	return python_read_word(target, thread, inspector->layout->thread.context_version);
}

/* A depth that is too low would make the idle loop look busy from then on, so it is read twice. */
static bool is_in_callback(const struct inspector *inspector, struct event_loop *loop)
{
	uint64_t thread = loop->thread.address;
	unsigned depth = context_depth(inspector, inspector->target, thread);
	if (depth < loop->idle_depth &&
	    context_depth(inspector, inspector->live, thread) == depth &&
	    context_version(inspector, inspector->live, thread) ==
		    context_version(inspector, inspector->target, thread))
		loop->idle_depth = depth;
	return depth > loop->idle_depth;
}

static bool is_in_task(struct asyncio_module *module, const struct event_loop *loop)
{
	struct python_memory target = module->inspector.target;
	return (module->running_task_at &&
		python_read_word(target, loop->thread.address, module->running_task_at)) ||
	       python_dict_get_object(target, module->current_tasks, loop->object);
}

/*
 * asyncio's own loop takes each callback from a deque, whose state counts appends and pops. The
 * count of contexts serves other loops, though it also rises when a callback enters one itself.
 */
static uint64_t step_of(struct asyncio_module *module, const struct event_loop *loop)
{
	struct inspector *inspector = &module->inspector;
	uint64_t ready = python_attribute(inspector->target, loop->object, &module->keys.ready);
	if (inspector_kind(inspector, ready) != KIND_DEQUE)
		return context_version(inspector, inspector->target, loop->thread.address);
	/* An append changes the length first. */
	return (inspector_field(inspector, ready, DEQUE_STATE_AT) + 1 -
		inspector_field(inspector, ready, LENGTH_AT)) /
	       2;
}

void event_loops_list_busy(struct event_loops *loops, busy_loop_list *busy)
{
	struct asyncio_module *module = loops->module;
	event_loops_update(loops);
	array_for_each (loop, &loops->running)
		if (is_in_callback(&module->inspector, loop) || is_in_task(module, loop))
			array_push(busy,
				   (struct busy_loop){loop->thread.tid, step_of(module, loop)});
}
