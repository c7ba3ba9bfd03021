#include "runtime/perl/threads.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/thread_record.h"

/* Where threads.pm's record has the pthread_t, and where that has the tid; glibc, then musl. */
static const struct {
	size_t pthread_at, tid_at;
} c_libraries[] = {
#if defined(__x86_64__)
	{104, GLIBC_TID_AT},
	{104, MUSL_TID_AT},
#elif defined(__aarch64__)
	{112, GLIBC_TID_AT},
	{104, MUSL_TID_AT},
#endif
};

enum { ITHREAD_INTERPRETER_AT = 16 }; /* after its two links */

enum {
	THREAD_LIMIT = 1 << 14,
	LARGEST_C_STACK = 8 << 20,
	STACK_STEP_WORDS = 2048,
	ROBUST_FUTEX_OFFSET = -32,
};

struct perl_ithread {
	uint64_t record;
	uint64_t interpreter;
	uint64_t tid_address;
};

static void forget_ithreads(struct perl_threads *threads)
{
	map_for_each (slot, &threads->ithreads)
		free(slot->value);
	map_deinit(&threads->ithreads);
}

static void forget_threads(struct perl_threads *threads)
{
	map_for_each (slot, &threads->by_tid) {
		struct perl_thread *thread = slot->value;
		array_deinit(&thread->copy_prefetch);
		array_deinit(&thread->check_prefetch);
		free(thread);
	}
	map_deinit(&threads->by_tid);
}

void perl_threads_deinit(struct perl_threads *threads)
{
	forget_ithreads(threads);
	forget_threads(threads);
}

struct perl_thread *perl_threads_get(struct perl_threads *threads, const struct runtime *runtime,
				     pid_t tid)
{
	struct perl_thread *thread = map_get(&threads->by_tid, (uint64_t)tid);
	if (thread)
		return thread;
	/* Nothing says when a thread ends. One that lives is set up again at its next read. */
	if (threads->by_tid.count >= 1024 + 2 * threads->ithreads.count)
		forget_threads(threads);
	thread = xcalloc(1, sizeof *thread);
	thread->inner_tid = runtime->inner_id(tid);
	map_put(&threads->by_tid, (uint64_t)tid, thread);
	return thread;
}

static pid_t read_tid(struct perl_memory target, uint64_t address)
{
	pid_t tid;
	return PERL_READ(target, address, &tid) && may_be_tid(tid) ? tid : 0;
}

/* The kernel puts this into the auxiliary vector, at the top of a process's first stack. */
static bool is_auxiliary_vector(const uint64_t words[4])
{
	return words[0] == AT_PAGESZ && words[1] >= 4096 && powerof2(words[1]) &&
	       words[2] == AT_CLKTCK;
}

/* glibc's record tops any other stack. In it, an empty list of robust mutexes follows the tid. */
static bool is_glibc_tid(const uint64_t words[4], uint64_t address)
{
	uint64_t list = address + 2 * sizeof *words;
	return words[1] == list && words[2] == list && (int64_t)words[3] == ROBUST_FUTEX_OFFSET;
}

/* Searches upwards, for the known part of the stack or for what tops one. */
static bool identify_stack(struct perl_c_stack *stack, struct perl_memory live, uint64_t low)
{
	uint64_t words[STACK_STEP_WORDS];
	for (uint64_t address = low; address - low < LARGEST_C_STACK;) {
		size_t count =
			memory_read_some(live.memory, address, words, sizeof words) / sizeof *words;
		if (count < 4)
			return false;
		for (size_t i = 0; i + 4 <= count; i++, address += sizeof *words) {
			bool is_thread = is_glibc_tid(words + i, address);
			if (is_thread || is_auxiliary_vector(words + i))
				*stack = (struct perl_c_stack){address, address,
							       is_thread ? address : 0, 0};
			if (address == stack->low) {
				stack->low = low;
				return true;
			}
		}
	}
	return false;
}

/*
 * An interpreter's record of setjmp lies on the stack of whichever thread runs it. A program that
 * embeds Perl may call a sub without one, which is taken for a call by the same thread as before.
 */
static pid_t thread_of_first(struct perl_threads *threads, struct perl_memory prefetched,
			     struct perl_memory live)
{
	struct perl_c_stack *stack = &threads->stack;
	uint64_t record = perl_variable(prefetched, &threads->first, PERL_TOP_ENV);
	bool is_known = record == threads->first.variables[PERL_START_ENV] ||
			(record >= stack->low && record < stack->high);
	if (!is_known && (record == stack->unknown || !identify_stack(stack, live, record))) {
		/* It is a coroutine's, or the C library is not known. */
		stack->unknown = record;
		if (!stack->high && threads->by_tid.count > 1)
			return 0;
	}
	pid_t tid = stack->tid_address ? read_tid(prefetched, stack->tid_address) : threads->leader;
	if (!tid) /* its thread has ended, and another's stack may come to lie there */
		stack->low = stack->high;
	return tid;
}

/* It is under a key of PL_modglobal, whose place among the variables depends on the build. */
static uint64_t find_pool(const struct perl_interpreter *first, struct perl_memory live)
{
	uint64_t end = first->address + live.build->interpreter_size, pool = 0;
	for (uint64_t at = first->variables[PERL_START_ENV]; at < end && !pool; at += sizeof at)
		pool = perl_hash_number(live, perl_read_word(live, at), "threads::_pool");
	return pool;
}

static void add_ithread(struct perl_threads *threads, struct perl_memory live, uint64_t record)
{
	for (size_t i = 0; i < COUNT_OF(c_libraries); i++) {
		uint64_t address = perl_read_word(live, record + c_libraries[i].pthread_at) +
				   c_libraries[i].tid_at;
		pid_t tid = read_tid(live, address);
		if (!tid)
			continue;
		struct perl_ithread *ithread = xcalloc(1, sizeof *ithread);
		*ithread = (struct perl_ithread){
			record, perl_read_word(live, record + ITHREAD_INTERPRETER_AT), address};
		free(map_remove(&threads->ithreads, (uint64_t)tid));
		map_put(&threads->ithreads, (uint64_t)tid, ithread);
		return;
	}
}

/* The pool starts with the first thread's record, which heads a ring of the others. */
static void list_ithreads(struct perl_threads *threads, struct perl_memory live)
{
	/* The search is slow, and a program that embeds Perl may start many threads of its own. */
	enum { FREE_SEARCHES = 16 };
	AUTO_ARRAY prefetch_list pages = {0};
	AUTO(snapshot_deinit) struct snapshot snapshot = {0};
	snapshot_take(&snapshot, &pages, live.memory);
	live.memory = &snapshot.memory;
	uint64_t searches = threads->pool ? 0 : ++threads->pool_searches;
	if (!threads->pool && (searches < FREE_SEARCHES || powerof2(searches)))
		threads->pool = find_pool(&threads->first, live);
	forget_ithreads(threads);
	uint64_t record = threads->pool ? perl_read_word(live, threads->pool) : 0;
	for (int i = 0; i < THREAD_LIMIT && record && record != threads->pool; i++) {
		add_ithread(threads, live, record);
		record = perl_read_word(live, record);
	}
}

/* The interpreter of a thread that threads.pm has made, or 0. */
static uint64_t own_interpreter(const struct perl_threads *threads, struct perl_memory prefetched,
				pid_t tid)
{
	const struct perl_ithread *ithread = map_get(&threads->ithreads, (uint64_t)tid);
	bool is_alive = ithread && read_tid(prefetched, ithread->tid_address) == tid &&
			perl_read_word(prefetched, ithread->record + ITHREAD_INTERPRETER_AT) ==
				ithread->interpreter;
	return is_alive ? ithread->interpreter : 0;
}

bool perl_threads_find_interpreter(struct perl_threads *threads, struct perl_thread *thread,
				   struct perl_memory prefetched, struct perl_memory live,
				   struct perl_interpreter *interpreter)
{
	pid_t tid = thread->inner_tid;
	uint64_t first = perl_variable(prefetched, &threads->first, PERL_CURINTERP);
	if (threads->first.address && first) /* a program that embeds Perl may set it */
		threads->first = perl_interpreter_at(&threads->first, first);
	uint64_t address = own_interpreter(threads, prefetched, tid);
	bool runs_first = !address && thread_of_first(threads, prefetched, live) == tid;
	/* The child of a fork has the other threads' stacks too, so a leader is sought once. */
	bool may_be_listed = !runs_first || thread->misses == 0;
	if (!address && live.build->has_threads && may_be_listed) {
		thread->misses++;
		if (powerof2(thread->misses))
			list_ithreads(threads, live);
		address = own_interpreter(threads, prefetched, tid);
	}
	*interpreter = address ? perl_interpreter_at(&threads->first, address) : threads->first;
	return address || runs_first;
}
