#include "runtime/python/states.h"

#include "base/macros.h"
#include "runtime/thread_record.h"

enum { STATE_LIMIT = 1 << 17, PARTIAL_UPDATE_LIMIT = 256 };

void state_table_deinit(struct state_table *table)
{
	array_for_each (entry, &table->interpreters)
		array_deinit(&entry->states);
	array_deinit(&table->interpreters);
	array_deinit(&table->fresh);
}

pid_t tid_of_pthread(struct python_memory target, uint64_t pthread)
{
	return tid_in_thread_record(target.memory, pthread);
}

bool thread_state_read(struct thread_state *state, struct python_memory target, uint64_t address,
		       pid_t leader)
{
	const struct python_offsets *at = &target.layout->at;
	uint8_t header[PYTHON_HEADER_LIMIT];
	size_t size = (size_t)MAX(at->thread.pthread, at->thread.native_id) + sizeof(uint64_t);
	if (!address || !memory_read(target.memory, address, header, size))
		return false;
	*state = (struct thread_state){
		.address = address,
		.interpreter = word_at(header, at->thread.interpreter),
		.next = word_at(header, at->thread.next),
		.pthread = word_at(header, at->thread.pthread),
	};
	/* Up to 3.11, a state has the ids of its creator until its own thread starts. */
	if (at->thread.gilstate_counter && int_at(header, at->thread.gilstate_counter) == 0)
		return true;
	state->tid = at->thread.native_id ? (pid_t)word_at(header, at->thread.native_id)
					  : tid_of_pthread(target, state->pthread);
	/* The thread that forks becomes the child's first. Its state may not have been told. */
	if (leader && state->tid != leader && tid_of_pthread(target, state->pthread) == leader)
		state->tid = leader;
	return true;
}

/* A pthread_t is not reused while its thread lives, and only live threads are asked about. */
bool thread_state_check(const struct thread_state *state, struct python_memory target)
{
	const struct python_offsets *at = &target.layout->at;
	return python_read_word(target, state->address, at->thread.pthread) == state->pthread &&
	       python_read_word(target, state->address, at->thread.interpreter) ==
		       state->interpreter;
}

/* It skips the states up to the last one without a tid, since that one must be read again. */
static const struct thread_state *find_unchanged(const struct interpreter_states *entry,
						 const struct thread_state *state)
{
	for (size_t i = entry->first_with_tid; i < entry->states.count; i++) {
		const struct thread_state *known = &entry->states.items[i];
		if (known->address == state->address && known->next == state->next &&
		    known->tid == state->tid)
			return known;
	}
	return NULL;
}

/* New states join at the head, so the walk can end at the first that has not changed. */
static void update_states(struct state_table *table, struct interpreter_states *entry, size_t limit,
			  struct python_memory target, const struct memory *live)
{
	state_list *fresh = &table->fresh;
	uint64_t address =
		python_read_word(target, entry->interpreter, target.layout->at.interpreter.threads);
	const struct thread_state *rest = NULL;
	size_t first_with_tid = 0;
	uint64_t cycle_mark = 0; /* moved at each power of two */
	fresh->count = 0;
	for (struct thread_state state; address; address = state.next) {
		if (fresh->count == limit || address == cycle_mark ||
		    !thread_state_read(&state, target, address, table->leader) ||
		    state.interpreter != entry->interpreter)
			break; /* a state was freed during the walk */
		if (entry->partial_updates_left && (rest = find_unchanged(entry, &state)))
			break;
		array_push(fresh, state);
		if (powerof2(fresh->count))
			cycle_mark = address;
		if (!state.tid)
			first_with_tid = fresh->count;
		target.memory = live;
	}
	if (rest && rest == entry->states.items && fresh->count == 0)
		return;

	entry->first_with_tid = first_with_tid;
	if (rest)
		entry->partial_updates_left--;
	else
		entry->partial_updates_left = address ? 0 : PARTIAL_UPDATE_LIMIT;
	for (; rest && rest < entry->states.items + entry->states.count && fresh->count < limit;
	     rest++)
		array_push(fresh, *rest);
	SWAP(entry->states, *fresh);
}

void state_table_update(struct state_table *table, uint64_t runtime,
			struct python_memory prefetched, const struct memory *live)
{
	const struct python_offsets *at = &prefetched.layout->at;
	uint64_t interpreter = python_read_word(prefetched, runtime, at->runtime.interpreters);
	size_t count = 0;
	size_t states_left = STATE_LIMIT; /* for all of them: corrupt lists can be endless */
	for (; interpreter && count < INTERPRETER_LIMIT; count++) {
		array_extend(&table->interpreters, count + 1);
		struct interpreter_states *entry = &table->interpreters.items[count];
		if (entry->interpreter != interpreter)
			entry->partial_updates_left = 0;
		entry->interpreter = interpreter;
		update_states(table, entry, states_left, prefetched, live);
		states_left -= MIN(states_left, entry->states.count);
		interpreter = python_read_word(prefetched, interpreter, at->interpreter.next);
	}
	while (table->interpreters.count > count)
		array_deinit(&table->interpreters.items[--table->interpreters.count].states);
}

bool state_table_is_current(const struct state_table *table, uint64_t runtime,
			    struct python_memory target)
{
	uint64_t newest = python_read_word(target, runtime, target.layout->at.runtime.interpreters);
	return newest == (table->interpreters.count ? table->interpreters.items[0].interpreter : 0);
}

void state_table_invalidate(struct state_table *table)
{
	array_for_each (entry, &table->interpreters)
		entry->partial_updates_left = 0;
}

static bool contains_state(const state_list *states, uint64_t address)
{
	array_for_each (state, states)
		if (state->address == address)
			return true;
	return false;
}

void state_table_find(const struct state_table *table, pid_t tid, state_list *found)
{
	found->count = 0;
	array_for_each (entry, &table->interpreters)
		array_for_each (state, &entry->states)
			if (state->tid == tid && found->count < INTERPRETER_LIMIT &&
			    !contains_state(found, state->address))
				array_push(found, *state);
}
