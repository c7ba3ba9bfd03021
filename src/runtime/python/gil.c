#include "runtime/python/gil.h"

#include "runtime/python/states.h"

enum { GIL_ENABLED_AT = 0 }; /* in free-threaded builds, which can turn it on as they run */

void gil_reader_deinit(struct gil_reader *reader)
{
	array_deinit(&reader->holders);
	array_deinit(&reader->prefetch);
	snapshot_deinit(&reader->snapshot);
}

static void add_holder(struct gil_reader *reader, struct python_memory target, uint64_t gil,
		       pid_t leader)
{
	const struct python_offsets *at = &target.layout->at;
	struct thread_state state;
	if (python_read_int(target, gil, at->gil.locked) != 1 ||
	    !thread_state_read(&state, target, python_read_word(target, gil, at->gil.holder),
			       leader))
		return;
	array_for_each (holder, &reader->holders)
		if (*holder == state.tid)
			return;
	if (state.tid)
		array_push(&reader->holders, state.tid);
}

/* `enabled` is 0 when off, INT32_MAX when permanently on, or else counts imports that need it. */
static void read_enabled(struct gil_reader *reader, struct python_memory target, uint64_t gil)
{
	int32_t enabled = -1;
	if (gil)
		memory_read(target.memory, gil + GIL_ENABLED_AT, &enabled, sizeof enabled);
	reader->disabled = enabled == 0;
	reader->undecided = enabled != INT32_MAX;
}

void gil_reader_update(struct gil_reader *reader, const struct python_runtime *runtime,
		       const struct memory *memory)
{
	struct python_memory target = {&reader->snapshot.memory, &runtime->layout};
	const struct python_offsets *at = &runtime->layout.at;
	snapshot_take(&reader->snapshot, &reader->prefetch, memory);
	reader->holders.count = 0;
	reader->disabled = false;
	reader->undecided = runtime->layout.free_threaded;
	if (at->runtime.gil) {
		add_holder(reader, target, runtime->address + (uint64_t)at->runtime.gil,
			   runtime->leader);
		return;
	}
	uint64_t interpreter = python_read_word(target, runtime->address, at->runtime.interpreters);
	for (size_t count = 0; interpreter && count < INTERPRETER_LIMIT; count++) {
		uint64_t gil = python_read_word(target, interpreter, at->interpreter.gil_pointer);
		add_holder(reader, target, gil, runtime->leader);
		if (runtime->layout.free_threaded) /* the main interpreter comes last */
			read_enabled(reader, target, gil);
		interpreter = python_read_word(target, interpreter, at->interpreter.next);
	}
}
