/*
 * A collection runs other code, and so lets other threads run, only in two places. While it frees
 * garbage, its list of that garbage starts on its own C stack. While it calls gc.callbacks, their
 * frames are in its chain. For the rest of the time the collector is the only thread that can run.
 */
#include "runtime/python/collector.h"

#include "base/macros.h"
#include "runtime/python/gil.h"
#include "runtime/python/object_layout.h"

enum { WORD = sizeof(uint64_t), PAGE_BYTES = 4096 };

enum { CALLBACKS_AFTER_COLLECTING = 16 };
/* A generation starts with the head of its list. */
enum { GENERATION_COUNT_AT = 20 };

/* In the `previous` pointer of an object's links. */
enum { LINK_FLAGS = 3, LINK_COLLECTING = 2 };
/* Free-threaded builds have a byte of flags in each object instead. */
enum { GC_BITS_AT = 11, TRACKED_UNREACHABLE = 1 | 4 };
enum { THREAD_ATTACHED = 1, THREAD_SUSPENDED = 2 };

/* How far the C stack is searched from the innermost evaluation loop, and for a list's head. */
enum { BYTES_BELOW = 8 << 10, BYTES_ABOVE = 64 << 10, NEARBY_WORDS = 32, WORKLIST_WORDS = 16 };
enum { CANDIDATE_LIMIT = 64, CALLBACK_LIMIT = 16, THREAD_LIMIT = 4096, SEARCHED_THREAD_LIMIT = 32 };

struct collection {
	struct collector_search *search;
	struct python_memory target, live;
	uint64_t interpreter, gc;
	uint64_t callbacks[CALLBACK_LIMIT]; /* their code */
	size_t callback_count;
	bool has_unknown_callback;
};

void collector_search_deinit(struct collector_search *search)
{
	snapshot_deinit(&search->snapshot);
	array_deinit(&search->prefetch);
	array_deinit(&search->chain.links);
	array_deinit(&search->stack);
}

bool collector_needs_search(struct python_memory target, const struct thread_state *state)
{
	const struct python_offsets *at = &target.layout->at;
	return !at->gc.frame && python_read_int(target, state->interpreter,
						at->interpreter.gc + at->gc.collecting) == 1;
}

static bool is_instance(struct python_memory target, uint64_t object, const char *type)
{
	return python_type_is(target, python_type_of(target, object), type);
}

static void read_callbacks(struct collection *collection)
{
	struct python_memory target = collection->target;
	uint64_t list =
		python_read_word(target, collection->gc,
				 target.layout->at.gc.collecting + CALLBACKS_AFTER_COLLECTING);
	uint64_t count = python_read_field(target, list, LENGTH_AT);
	uint64_t items = python_read_field(target, list, LIST_ITEMS_AT);
	collection->has_unknown_callback = count > CALLBACK_LIMIT;
	for (int64_t i = 0; i < (int64_t)MIN(count, CALLBACK_LIMIT); i++) {
		uint64_t callback = python_read_word(target, items, i * WORD);
		if (is_instance(target, callback, "method"))
			callback = python_read_field(target, callback, METHOD_FUNCTION_AT);
		if (is_instance(target, callback, "function"))
			collection->callbacks[collection->callback_count++] =
				python_read_field(target, callback, FUNCTION_CODE_AT);
		else if (!is_instance(target, callback, "builtin_function_or_method"))
			collection->has_unknown_callback = true;
	}
}

static uint64_t find_callback_caller(const struct collection *collection)
{
	const struct frame_chain *chain = &collection->search->chain;
	for (size_t i = chain->links.count; i-- > 1;) {
		const struct chain_link *caller = &chain->links.items[i], *callee = caller - 1;
		for (size_t j = 0; j < collection->callback_count; j++)
			if (callee->code == collection->callbacks[j] &&
			    callee->anchor != caller->anchor)
				return caller->frame;
	}
	return 0;
}

/* Returns the address of the first word copied. */
static uint64_t copy_stack(struct collection *collection)
{
	struct collector_search *search = collection->search;
	uint64_t inner = search->chain.links.items[0].anchor / WORD * WORD;
	uint64_t outer = search->chain.links.items[search->chain.links.count - 1].anchor;
	uint64_t end = inner + MIN(outer - inner, BYTES_ABOVE);
	array_reserve(&search->stack, (BYTES_BELOW + BYTES_ABOVE) / WORD);
	search->stack.count = 0;
	uint64_t start = inner - BYTES_BELOW;
	for (; start < inner; start = roundup(start + 1, PAGE_BYTES)) {
		search->stack.count = memory_read_some(collection->live.memory, start,
						       search->stack.items, end - start) /
				      WORD;
		if (search->stack.count > 0)
			break;
	}
	return start;
}

static bool may_be_pointer(uint64_t word)
{
	return word >= PAGE_BYTES && word % WORD == 0 && word >> 56 == 0;
}

/*
 * The collector has several lists, of which one is all but always empty and points to itself. A
 * head that an earlier collection left behind has no object that points back to it.
 */
static uint64_t find_garbage_list(const struct collection *collection, uint64_t start)
{
	const uint64_t *words = collection->search->stack.items;
	size_t count = collection->search->stack.count, next = 0, candidates = 0;
	for (size_t empty = 0; empty + 1 < count; empty++) {
		if (words[empty] != start + empty * WORD || words[empty + 1] != words[empty])
			continue;
		next = MAX(next, empty - MIN(empty, NEARBY_WORDS));
		for (; next + 1 < MIN(count, empty + NEARBY_WORDS); next++) {
			uint64_t head = start + next * WORD, first = words[next],
				 last = words[next + 1];
			if (!may_be_pointer(first) || !may_be_pointer(last) ||
			    (first | last) % 16 || first - start < count * WORD ||
			    last - start < count * WORD)
				continue;
			if (candidates++ == CANDIDATE_LIMIT)
				return 0;
			uint64_t previous = python_read_word(collection->live, first, WORD);
			if ((previous & ~(uint64_t)LINK_FLAGS) == head &&
			    previous & LINK_COLLECTING)
				return head;
		}
	}
	return 0;
}

/* The lists follow pointers to the interpreter and its collector, and end up empty. */
static uint64_t find_garbage_worklist(const struct collection *collection, uint64_t start)
{
	const uint64_t *words = collection->search->stack.items;
	size_t count = collection->search->stack.count, candidates = 0;
	for (size_t i = 0; i + WORKLIST_WORDS < count; i++) {
		if (words[i] != collection->interpreter || words[i + 1] != collection->gc)
			continue;
		for (size_t j = i + 2; j < i + WORKLIST_WORDS; j++) {
			if (!may_be_pointer(words[j]) || words[j] - start < count * WORD)
				continue;
			if (candidates++ == CANDIDATE_LIMIT)
				return 0;
			uint64_t bits = python_read_word(collection->live, words[j], GC_BITS_AT);
			uint64_t metatype = python_type_of(
				collection->live, python_type_of(collection->live, words[j]));
			if ((bits & TRACKED_UNREACHABLE) == TRACKED_UNREACHABLE && metatype)
				return start + i * WORD;
		}
	}
	return 0;
}

/* For a thread in one of the two places where a collection runs other code. It sets the chain. */
static uint64_t find_caller(struct collection *collection, struct python_memory target,
			    const struct thread_state *state, bool held)
{
	struct frame_chain *chain = &collection->search->chain;
	chain->links.count = 0;
	if (!frame_chain_walk(chain, target, state, (struct chain_options){held, .anchors = true}))
		chain->links.count = 0;
	if (chain->links.count == 0)
		return 0;
	uint64_t frame = find_callback_caller(collection);
	if (frame)
		return frame;
	uint64_t start = copy_stack(collection);
	uint64_t list = target.layout->free_threaded ? find_garbage_worklist(collection, start)
						     : find_garbage_list(collection, start);
	array_for_each (link, &chain->links)
		if (list && link->anchor > list)
			return link->frame;
	return 0;
}

static uint64_t first_state(const struct collection *collection)
{
	return python_read_word(collection->target, collection->interpreter,
				collection->target.layout->at.interpreter.threads);
}

static bool has_stopped_the_world(const struct collection *collection, uint64_t own)
{
	struct python_memory target = collection->target;
	const struct python_offsets *at = &target.layout->at;
	uint64_t state = first_state(collection);
	for (size_t count = 0; state && count < THREAD_LIMIT; count++) {
		if (python_read_int(target, state, at->thread.attachment) !=
		    (state == own ? THREAD_ATTACHED : THREAD_SUSPENDED))
			return false;
		state = python_read_word(target, state, at->thread.next);
	}
	return !state;
}

/* No other code runs while a generation has objects that are being examined. */
static bool is_examining(const struct collection *collection)
{
	struct python_memory target = collection->target;
	uint64_t youngest = collection->gc + target.layout->at.gc.young_count - GENERATION_COUNT_AT;
	for (int generation = 0; generation < GC_GENERATION_COUNT; generation++) {
		for (int end = 0; end < 2; end++) {
			uint64_t links = python_read_word(
				target, youngest, generation * GC_GENERATION_SIZE + end * WORD);
			if (python_read_word(collection->live, links & ~(uint64_t)LINK_FLAGS,
					     WORD) &
			    LINK_COLLECTING)
				return true;
		}
	}
	return false;
}

/* The thread is held for this, so with many others the answer is left in doubt. */
static bool may_have_other_collector(struct collection *collection, uint64_t own)
{
	struct thread_state others[SEARCHED_THREAD_LIMIT],
		state = {.next = first_state(collection)};
	size_t count = 0;
	for (size_t steps = 0; state.next; steps++) {
		if (steps == SEARCHED_THREAD_LIMIT ||
		    !thread_state_read(&state, collection->target, state.next, 0))
			return true;
		if (state.address != own)
			others[count++] = state;
	}
	for (size_t i = 0; i < count; i++)
		if (collection->has_unknown_callback ||
		    find_caller(collection, collection->live, &others[i], true))
			return true;
	return false;
}

static bool collects_with_gil(struct collection *collection, uint64_t runtime, uint64_t own)
{
	struct python_memory target = collection->target;
	uint64_t gil = gil_of_interpreter(target, runtime, collection->interpreter);
	if (gil_holder_state(target, gil) != own)
		return false;
	struct gil_turn *known = &collection->search->turn;
	struct gil_turn turn = {own, gil_switch_count(target, gil), false};
	bool is_new = known->holder != turn.holder || known->switches != turn.switches;
	if ((is_new || known->may_have_other_collector) && is_examining(collection)) {
		*known = turn;
		return true;
	}
	/*
	 * A collection resets this count. Without the test, the child of a fork in the middle of
	 * another thread's collection would seem to collect for ever.
	 */
	if (python_read_int(target, collection->gc, target.layout->at.gc.young_count) != 0)
		return false;
	if (is_new) {
		turn.may_have_other_collector = may_have_other_collector(collection, own);
		*known = turn;
	}
	return !known->may_have_other_collector;
}

uint64_t collector_find_frame(struct collector_search *search, const struct python_runtime *runtime,
			      const struct memory *live, const struct thread_state *state,
			      bool held)
{
	const struct python_layout *layout = &runtime->layout;
	struct collection collection = {
		.search = search,
		.target = {&search->snapshot.memory, layout},
		.live = {live, layout},
		.interpreter = state->interpreter,
		.gc = state->interpreter + (uint64_t)layout->at.interpreter.gc,
	};
	snapshot_take(&search->snapshot, &search->prefetch, live);
	read_callbacks(&collection);
	uint64_t caller = find_caller(&collection, collection.target, state, held);
	if (caller || search->chain.links.count == 0)
		return caller;
	uint64_t innermost = search->chain.links.items[0].frame;
	bool is_collector =
		layout->free_threaded
			? has_stopped_the_world(&collection, state->address)
			: collects_with_gil(&collection, runtime->address, state->address);
	return is_collector && collector_needs_search(collection.target, state) ? innermost : 0;
}
