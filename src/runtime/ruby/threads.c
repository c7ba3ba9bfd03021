#include "runtime/ruby/threads.h"

#include "runtime/ruby/stack.h"
#include "runtime/thread_record.h"

enum { RACTOR_LIMIT = 1 << 12, THREAD_LIMIT = 1 << 16, OLD_THREADS_IN_A_SEARCH = 8 };

struct ruby_known_thread {
	uint64_t thread, native;
	pid_t recorded_tid;
};

void ruby_list_ractors(struct ruby_memory target, ruby_address_list *ractors)
{
	uint64_t head = target.vm->address + RUBY_VM_RACTORS_AT;
	uint32_t count = ruby_int(target, target.vm->address + RUBY_VM_RACTOR_COUNT_AT);
	ractors->count = 0;
	for (uint64_t node = head; ractors->count < count && ractors->count < RACTOR_LIMIT;) {
		node = ruby_word(target, node);
		if (!node || node == head)
			break;
		array_push(ractors, node - target.vm->ractor.node);
	}
}

bool ruby_is_thread(struct ruby_memory target, uint64_t address)
{
	return address && ruby_word(target, address + RUBY_THREAD_VM_AT) == target.vm->address;
}

uint64_t ruby_native_thread(struct ruby_memory target, uint64_t thread)
{
	unsigned offset = target.vm->layout->thread.native;
	if (!ruby_is_thread(target, thread))
		return 0;
	return offset ? ruby_word(target, thread + offset) : thread;
}

static pid_t recorded_tid(struct ruby_memory target, uint64_t native)
{
	return native ? (pid_t)ruby_int(target, native + target.vm->layout->native.tid) : 0;
}

/* The thread that forks becomes the child's main one, and older versions leave it its old id. */
pid_t ruby_thread_tid(struct ruby_memory target, uint64_t thread)
{
	const struct ruby_vm *vm = target.vm;
	uint64_t native = ruby_native_thread(target, thread);
	pid_t tid = recorded_tid(target, native);
	if (!tid || !vm->leader || tid == vm->leader ||
	    thread != ruby_word(target, vm->address + RUBY_VM_MAIN_THREAD_AT))
		return tid;
	uint64_t pthread = ruby_word(target, native + vm->layout->native.pthread);
	return tid_in_thread_record(target.memory, pthread) == vm->leader ? vm->leader : tid;
}

void ruby_threads_init(struct ruby_threads *threads, struct ruby_memory live)
{
	*threads = (struct ruby_threads){live, .by_tid = TABLE_OF(struct ruby_known_thread)};
}

void ruby_threads_deinit(struct ruby_threads *threads)
{
	table_deinit(&threads->by_tid);
	array_deinit(&threads->ractors);
}

/* Returns whether it is new. */
static bool note_thread(struct ruby_threads *threads, uint64_t thread)
{
	uint64_t native = ruby_native_thread(threads->live, thread);
	pid_t tid = ruby_thread_tid(threads->live, thread);
	threads->is_settled &= tid || !native;
	if (!tid)
		return false;
	struct ruby_known_thread *known = table_at(&threads->by_tid, &tid, sizeof tid);
	bool is_new = known->thread != thread;
	*known = (struct ruby_known_thread){thread, native, recorded_tid(threads->live, native)};
	return is_new;
}

/* New threads are at the end of a list, so most searches stop soon. */
static void search(struct ruby_threads *threads)
{
	struct ruby_memory live = threads->live;
	if (table_count(&threads->by_tid) > THREAD_LIMIT) {
		table_deinit(&threads->by_tid);
		threads->is_settled = false;
	}
	size_t most_old = threads->is_settled ? OLD_THREADS_IN_A_SEARCH : THREAD_LIMIT, visits = 0;
	threads->is_settled = true;
	ruby_list_ractors(live, &threads->ractors);
	array_for_each (ractor, &threads->ractors) {
		uint64_t head = *ractor + live.vm->ractor.threads, next = head;
		for (size_t old = 0; old < most_old && visits++ < THREAD_LIMIT;) {
			uint64_t thread = ruby_word(live, next + RUBY_LIST_PREVIOUS_AT);
			bool is_linked = ruby_word(live, thread) == next;
			threads->is_settled &= is_linked;
			if (thread == head || !is_linked)
				break;
			old += !note_thread(threads, thread);
			next = thread;
		}
		note_thread(threads, ruby_word(live, *ractor + live.vm->ractor.gvl_holder));
	}
}

/* A thread that has ended has no stack, and its kernel thread may serve the next one. */
static bool runs_on(struct ruby_memory target, uint64_t thread,
		    const struct ruby_known_thread *known)
{
	struct ruby_context context;
	return ruby_native_thread(target, thread) == known->native &&
	       recorded_tid(target, known->native) == known->recorded_tid &&
	       ruby_context_read(&context, target, thread);
}

static uint64_t find_known(const struct ruby_threads *threads, struct ruby_memory target, pid_t tid)
{
	const struct ruby_layout *layout = target.vm->layout;
	const struct ruby_known_thread *known = table_find(&threads->by_tid, &tid, sizeof tid);
	if (!known)
		return 0;
	if (runs_on(target, known->thread, known))
		return known->thread;
	uint64_t guest = layout->has_shared_threads
				 ? ruby_word(target, known->native + layout->native.running_thread)
				 : 0;
	return runs_on(target, guest, known) ? guest : 0;
}

uint64_t ruby_threads_find(struct ruby_threads *threads, const struct memory *memory, pid_t tid)
{
	struct ruby_memory target = {memory, threads->live.vm};
	uint64_t thread = find_known(threads, target, tid);
	if (thread)
		return thread;
	search(threads);
	return find_known(threads, target, tid);
}
