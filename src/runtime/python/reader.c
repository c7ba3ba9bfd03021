#include "runtime/python/reader.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/python/collector.h"
#include "runtime/python/frames.h"
#include "runtime/python/thread_names.h"
#include "runtime/snapshot.h"
#include "target/kernel.h"

/* Two call chains that alternate quickly can pass one read by chance, so there are several. */
enum { CONFIRMING_READS = 4 };

enum { RUNNING_ATTEMPTS = 4, THREAD_SWEEP_MINIMUM = 256 };

struct python_thread {
	pid_t inner_tid;
	bool used; /* since the last sweep */
	state_list states;
	prefetch_list copy_prefetch;
	prefetch_list decode_prefetch;
	prefetch_list walk_prefetch;
	struct name_location name;
	struct frame_chain confirmed; /* the latest chain read while the thread was running */
};

struct copied_frame {
	struct python_frame frame;
	bool runs_collector;
};

struct python_reader {
	struct python_runtime runtime;
	struct python_memory live;
	struct python_memory copied; /* the snapshot */
	bool anchors;

	struct state_table states;
	int64_t states_period; /* when the list of interpreters was last checked */
	struct code_cache codes;
	struct thread_names names;
	struct collector_search collector;
	struct map threads;
	size_t thread_sweep_count;

	/* The latest read. */
	uint64_t read;
	int64_t period;
	bool loaded_code;
	struct python_thread *thread;
	struct snapshot snapshot;
	struct frame_chain chain;
	struct frame_context context;
	ARRAY(struct copied_frame) frames;
	ARRAY(struct python_code *) unchecked;
};

struct python_reader *python_reader_create(const struct python_runtime *runtime,
					   const struct memory *memory, bool anchors)
{
	struct python_reader *reader = xcalloc(1, sizeof *reader);
	reader->runtime = *runtime;
	reader->live = (struct python_memory){memory, &reader->runtime.layout};
	reader->copied = (struct python_memory){&reader->snapshot.memory, &reader->runtime.layout};
	reader->anchors = anchors;
	reader->context.target = reader->copied;
	reader->context.live = memory;
	reader->states.leader = runtime->leader;
	return reader;
}

static void thread_destroy(struct python_thread *thread)
{
	array_deinit(&thread->states);
	array_deinit(&thread->copy_prefetch);
	array_deinit(&thread->decode_prefetch);
	array_deinit(&thread->walk_prefetch);
	array_deinit(&thread->confirmed.links);
	free(thread);
}

void python_reader_destroy(struct python_reader *reader)
{
	if (!reader)
		return;
	map_for_each (slot, &reader->threads)
		thread_destroy(slot->value);
	map_deinit(&reader->threads);
	state_table_deinit(&reader->states);
	code_cache_deinit(&reader->codes);
	collector_search_deinit(&reader->collector);
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->chain.links);
	frame_context_deinit(&reader->context);
	array_deinit(&reader->frames);
	array_deinit(&reader->unchecked);
	free(reader);
}

/*
 * The reader is not told when a thread ends, so it drops those not read since the last sweep. One
 * that was only idle is set up again at its next read.
 */
static void sweep_threads(struct python_reader *reader)
{
	struct map kept = {0};
	map_for_each (slot, &reader->threads) {
		struct python_thread *thread = slot->value;
		if (thread->used) {
			thread->used = false;
			map_put(&kept, slot->key, thread);
		} else {
			thread_destroy(thread);
		}
	}
	map_deinit(&reader->threads);
	reader->threads = kept;
	reader->thread_sweep_count = kept.count + MAX(kept.count / 2, THREAD_SWEEP_MINIMUM);
}

static struct python_thread *find_thread(struct python_reader *reader, pid_t tid)
{
	struct python_thread *thread = map_get(&reader->threads, (uint64_t)tid);
	if (!thread) {
		if (reader->threads.count >= reader->thread_sweep_count)
			sweep_threads(reader);
		thread = xcalloc(1, sizeof *thread);
		thread->inner_tid = reader->runtime.inner_id ? reader->runtime.inner_id(tid) : tid;
		map_put(&reader->threads, (uint64_t)tid, thread);
	}
	thread->used = true;
	return thread;
}

static void find_states(struct python_reader *reader, struct python_thread *thread,
			struct python_memory target)
{
	state_table_update(&reader->states, reader->runtime.address, target, reader->live.memory);
	state_table_find(&reader->states, thread->inner_tid, &thread->states);
	reader->states_period = reader->period;
}

/* Calls from one interpreter into another show only in the order of the C stack. */
static void sort_by_anchor(struct frame_chain *chain)
{
	struct chain_link *links = chain->links.items;
	for (size_t i = 1; i < chain->links.count; i++) {
		struct chain_link link = links[i];
		size_t place = i;
		for (; place > 0 && links[place - 1].anchor > link.anchor; place--)
			links[place] = links[place - 1];
		links[place] = link;
	}
}

static bool walk_states(struct python_reader *reader, struct python_thread *thread,
			struct frame_chain *chain, bool held)
{
	const state_list *states = &thread->states;
	struct chain_options options = {.held = held,
					.anchors = reader->anchors || states->count > 1};
	if (!held && !options.anchors && !thread->confirmed.truncated)
		options.known = &thread->confirmed;
	size_t chains = 0;
	chain->links.count = 0;
	chain->truncated = chain->leaves_dropped = false;
	array_for_each (state, states) {
		size_t before = chain->links.count;
		if (thread_state_check(state, reader->copied) &&
		    !frame_chain_walk(chain, reader->copied, state, options))
			return false;
		chains += chain->links.count > before;
	}
	if (chains > 1 && !chain->truncated)
		sort_by_anchor(chain);
	return true;
}

/* With one interpreter, the list of states is searched only if the known state has no frames. */
static bool walk_thread(struct python_reader *reader, struct python_thread *thread,
			struct frame_chain *chain, bool held)
{
	if (reader->states.interpreters.count == 1) {
		if (!walk_states(reader, thread, chain, held))
			return false;
		if (chain->links.count > 0)
			return true;
	}
	find_states(reader, thread, reader->copied);
	return walk_states(reader, thread, chain, held);
}

static void take_snapshot(struct python_reader *reader)
{
	snapshot_take(&reader->snapshot, &reader->thread->copy_prefetch, reader->live.memory);
}

static uint64_t root_of(const struct frame_chain *chain)
{
	return chain->links.count ? chain->links.items[chain->links.count - 1].frame : 0;
}

/* For a running thread. A chain that equals the last confirmed one is not a mixture of two. */
static bool confirm_chain(struct python_reader *reader)
{
	struct frame_chain *confirmed = &reader->thread->confirmed;
	if (frame_chain_equals(&reader->chain, confirmed))
		return true;

	/* Stale data on the C stack can look like a root, so a new root must be read twice. */
	uint64_t root = root_of(&reader->chain);
	if (root != root_of(confirmed)) {
		take_snapshot(reader);
		if (!walk_thread(reader, reader->thread, &reader->chain, false) ||
		    root_of(&reader->chain) != root)
			return false;
	}
	for (int i = 0; i < CONFIRMING_READS; i++) {
		take_snapshot(reader);
		frame_chain_confirm(&reader->chain, reader->copied);
	}
	confirmed->truncated = reader->chain.truncated;
	confirmed->links.count = 0;
	array_for_each (link, &reader->chain.links)
		array_push(&confirmed->links, *link);
	return true;
}

/* Stable code is checked later, in decoding, so that the thread is not held for it. */
static struct python_code *find_code(struct python_reader *reader, uint64_t address)
{
	struct python_code *code = code_cache_find(&reader->codes, address);
	if (code && code->last_read == reader->read)
		return code;
	if (code && code_is_stable(code)) {
		if (code->last_period != reader->period)
			array_push(&reader->unchecked, code);
	} else if (!code || !code_check(code, reader->copied, reader->period)) {
		code = code_cache_load(&reader->codes, reader->live, address);
		reader->loaded_code = true;
	}
	if (code)
		code->last_read = reader->read;
	return code;
}

static void mark_collector(struct python_reader *reader, bool held)
{
	array_for_each (state, &reader->thread->states) {
		if (reader->chain.links.count == 0 ||
		    !collector_needs_search(reader->copied, state))
			continue;
		uint64_t frame = collector_find_frame(&reader->collector, &reader->runtime,
						      reader->live.memory, state, held);
		array_for_each (link, &reader->chain.links)
			link->runs_collector |= link->frame == frame;
	}
}

static enum copy_result copy_frames(struct python_reader *reader, bool held)
{
	frame_context_clear(&reader->context);
	reader->read++;
	reader->frames.count = reader->unchecked.count = 0;
	reader->context.is_running = !held;
	bool runs_collector = false; /* a frame that does not show leaves that to its caller */
	array_for_each (link, &reader->chain.links) {
		struct python_code *code = find_code(reader, link->code);
		if (!code)
			return COPY_TORN;
		runs_collector |= link->runs_collector;
		struct copied_frame *copied = array_append(&reader->frames);
		copied->runs_collector = runs_collector;
		enum frame_status status =
			python_frame_copy(&reader->context, link, code, &copied->frame);
		if (status == FRAME_OUTSIDE && !held)
			return COPY_TORN;
		if (status == FRAME_STARTING)
			reader->frames.count--;
		else
			runs_collector = false;
	}
	return reader->frames.count > 0 ? COPY_TAKEN : COPY_NO_FRAMES;
}

static enum copy_result copy_once(struct python_reader *reader, bool held)
{
	reader->period = kernel_now() / CHECK_PERIOD_NSEC;
	reader->loaded_code = false;
	take_snapshot(reader);
	if (!walk_thread(reader, reader->thread, &reader->chain, held) ||
	    (!held && !confirm_chain(reader)))
		return COPY_TORN;
	mark_collector(reader, held);
	return copy_frames(reader, held);
}

/*
 * A second attempt prefetches more, so it often succeeds. An attempt that had to load code is
 * repeated too, because that code may have replaced what the frames ran.
 */
static enum copy_result copy_running(struct python_reader *reader)
{
	for (int attempt = 0; attempt < RUNNING_ATTEMPTS; attempt++) {
		enum copy_result result = copy_once(reader, false);
		if (result != COPY_TORN && !reader->loaded_code)
			return result;
	}
	return COPY_TORN;
}

enum copy_result python_reader_copy(struct python_reader *reader, pid_t tid, bool held)
{
	code_cache_sweep(&reader->codes, reader->read);
	reader->thread = find_thread(reader, tid);
	enum copy_result result = held ? copy_once(reader, true) : copy_running(reader);
	if (result == COPY_TORN) { /* perhaps the state is not the thread's any more */
		state_table_invalidate(&reader->states);
		reader->thread->states.count = 0;
	}
	return result;
}

/* The copy assumed that stable code was unchanged and that no interpreter was new. */
static bool check_assumptions(struct python_reader *reader)
{
	if (reader->unchecked.count == 0 && reader->states_period == reader->period)
		return true;
	snapshot_take(&reader->snapshot, &reader->thread->decode_prefetch, reader->live.memory);
	reader->states_period = reader->period;
	bool unchanged =
		state_table_is_current(&reader->states, reader->runtime.address, reader->copied);
	if (!unchanged)
		find_states(reader, reader->thread, reader->live);
	array_for_each (code, &reader->unchecked)
		unchanged &= code_check(*code, reader->copied, reader->period);
	return unchanged;
}

bool python_reader_decode(struct python_reader *reader, struct frame_list *frames,
			  size_t *lines_lost)
{
	if (!check_assumptions(reader))
		return false;
	frames->truncated = reader->chain.truncated;
	if (reader->chain.leaves_dropped)
		array_push(
			&frames->frames,
			stack_frame_marker("[short calls]", reader->frames.items[0].frame.anchor));
	reader->context.lines_lost = 0;
	array_for_each (copied, &reader->frames) {
		if (copied->runs_collector)
			array_push(&frames->frames,
				   stack_frame_marker("<GC>", copied->frame.anchor));
		python_frame_decode(&reader->context, &copied->frame, frames);
	}
	*lines_lost += reader->context.lines_lost;
	return true;
}

void python_reader_enable_locals(struct python_reader *reader)
{
	reader->context.reads_locals = true;
}

struct python_memory python_reader_walk(struct python_reader *reader, pid_t tid,
					struct frame_chain *chain)
{
	struct python_thread *thread = find_thread(reader, tid);
	snapshot_take(&reader->snapshot, &thread->walk_prefetch, reader->live.memory);
	if (!walk_thread(reader, thread, chain, true))
		chain->links.count = 0;
	return reader->copied;
}

const struct state_table *python_reader_states(struct python_reader *reader, bool update)
{
	if (update)
		state_table_update(&reader->states, reader->runtime.address, reader->live,
				   reader->live.memory);
	return &reader->states;
}

char *python_reader_thread_name(struct python_reader *reader, pid_t tid)
{
	struct python_thread *thread = find_thread(reader, tid);
	char *name = thread_names_read(&reader->names, reader->live, &thread->name);
	if (name)
		return name;
	find_states(reader, thread, reader->live);
	if (thread->states.count == 0)
		return NULL;
	const struct thread_state *oldest = &thread->states.items[thread->states.count - 1];
	return thread_names_find(&reader->names, reader->live, &thread->name, oldest);
}
