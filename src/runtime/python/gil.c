#include "runtime/python/gil.h"

#include "runtime/python/states.h"

#include <pthread.h>

enum { GIL_ENABLED_AT = 0 }; /* in free-threaded builds, which can turn it on as they run */

/* Counted from `locked`. One condition variable is for taking it, and one for a forced switch. */
enum { SWITCH_COUNT_AT = 8, CONDITIONS_AT = 16 };
enum { CONDITIONS_SIZE = 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)) };

uint64_t gil_of_interpreter(struct python_memory target, uint64_t runtime, uint64_t interpreter)
{
	const struct python_offsets *at = &target.layout->at;
	return at->runtime.gil ? runtime + (uint64_t)at->runtime.gil
			       : python_read_word(target, interpreter, at->interpreter.gil_pointer);
}

uint64_t gil_holder_state(struct python_memory target, uint64_t gil)
{
	const struct python_offsets *at = &target.layout->at;
	return python_read_int(target, gil, at->gil.locked) == 1
		       ? python_read_word(target, gil, at->gil.holder)
		       : 0;
}

uint64_t gil_switch_count(struct python_memory target, uint64_t gil)
{
	return python_read_word(target, gil, target.layout->at.gil.locked + SWITCH_COUNT_AT);
}

static bool gil_has_futex(const struct python_layout *layout, uint64_t gil, uint64_t futex)
{
	return gil && futex - (gil + layout->at.gil.locked + CONDITIONS_AT) < CONDITIONS_SIZE;
}

uint64_t gil_of_futex(struct python_memory target, uint64_t runtime, uint64_t futex)
{
	const struct python_offsets *at = &target.layout->at;
	if (at->runtime.gil) {
		uint64_t gil = gil_of_interpreter(target, runtime, 0);
		return gil_has_futex(target.layout, gil, futex) ? gil : 0;
	}
	uint64_t interpreter = python_read_word(target, runtime, at->runtime.interpreters);
	for (size_t count = 0; interpreter && count < INTERPRETER_LIMIT; count++) {
		uint64_t gil = gil_of_interpreter(target, runtime, interpreter);
		if (gil_has_futex(target.layout, gil, futex))
			return gil;
		interpreter = python_read_word(target, interpreter, at->interpreter.next);
	}
	return 0;
}

void gil_reader_deinit(struct gil_reader *reader)
{
	array_deinit(&reader->holders);
	array_deinit(&reader->prefetch);
	snapshot_deinit(&reader->snapshot);
}

static void add_holder(struct gil_reader *reader, struct python_memory target, uint64_t gil,
		       pid_t leader)
{
	struct thread_state state;
	if (!thread_state_read(&state, target, gil_holder_state(target, gil), leader))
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
