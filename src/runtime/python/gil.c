#include "runtime/python/gil.h"

#include "runtime/python/states.h"

enum { GIL_ENABLED_AT = 0 }; /* in free-threaded builds, which can turn it on as they run */

void gil_watch_deinit(struct gil_watch *watch)
{
	array_deinit(&watch->holders);
	array_deinit(&watch->plan);
	snapshot_deinit(&watch->snapshot);
}

static void note_holder(struct gil_watch *watch, struct python_memory target, uint64_t gil)
{
	const struct python_offsets *at = &target.layout->at;
	struct thread_state state;
	if (python_read_int(target, gil, at->gil.locked) != 1 ||
	    !thread_state_read(&state, target, python_read_word(target, gil, at->gil.holder)))
		return;
	array_for_each (holder, &watch->holders)
		if (*holder == state.tid)
			return;
	if (state.tid)
		array_push(&watch->holders, state.tid);
}

/* `enabled` is 0, INT32_MAX for good, or else a count of the imports that have it on meanwhile. */
static void note_switch(struct gil_watch *watch, struct python_memory target, uint64_t gil)
{
	int32_t enabled = -1;
	if (gil)
		memory_read(target.memory, gil + GIL_ENABLED_AT, &enabled, sizeof enabled);
	watch->disabled = enabled == 0;
	watch->undecided = enabled != INT32_MAX;
}

void gil_watch_update(struct gil_watch *watch, const struct python_runtime *runtime,
		      const struct memory *memory)
{
	struct python_memory target = {&watch->snapshot.memory, &runtime->layout};
	const struct python_offsets *at = &runtime->layout.at;
	snapshot_take(&watch->snapshot, &watch->plan, memory);
	watch->holders.count = 0;
	watch->disabled = false;
	watch->undecided = runtime->layout.free_threaded;
	if (at->runtime.gil) {
		note_holder(watch, target, runtime->address + (uint64_t)at->runtime.gil);
		return;
	}
	uint64_t interpreter = python_read_word(target, runtime->address, at->runtime.interpreters);
	for (size_t count = 0; interpreter && count < INTERPRETER_LIMIT; count++) {
		uint64_t gil = python_read_word(target, interpreter, at->interpreter.gil_pointer);
		note_holder(watch, target, gil);
		if (runtime->layout.free_threaded) /* the main interpreter comes last */
			note_switch(watch, target, gil);
		interpreter = python_read_word(target, interpreter, at->interpreter.next);
	}
}
