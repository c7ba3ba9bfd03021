#include "record/source/faulting_threads.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"

enum {
	/* How many unwatched threads are read if a part of a rise is unexplained, or all of it. */
	SHORT_SEARCH = 8,
	LONG_SEARCH = 256,
	/* A fault is in the kernel, so an ordinary user's first two polls only learn to stop. */
	POLL_ATTEMPTS = 3,
	STAT_MINOR_FAULTS_FIELD = 10,
	STAT_MAJOR_FAULTS_FIELD = 12,
};

/* Where there are no ticks, polling a thread at every rise would slow a growing program by 5%. */
#define POLL_GAP_NSEC (15 * NSEC_PER_MSEC)

struct stack_count {
	const struct raw_stack *stack; /* held */
	uint32_t count;
};

/* A thread's part points to one. It outlives its thread for as long as it is watched. */
struct fault_counter {
	struct thread *thread; /* NULL once that has been removed */
	struct thread_key key;
	int stat_fd;
	uint64_t faults;
	int64_t poll_due_nsec;
	int64_t first_share_nsec; /* of the latest unbroken series */
	bool is_watched;
	bool had_share;			  /* of the previous rise */
	ARRAY(struct stack_count) stacks; /* seen running since then */
};

void fault_context_init(struct fault_context *context, struct sampler *sampler)
{
	*context = (struct fault_context){
		sampler, poll_source_of(sampler),
		process_table_add_thread_part(&sampler->table, sizeof(struct fault_counter *))};
}

static struct fault_counter *counter_of(const struct faulting_threads *threads,
					struct thread *thread)
{
	struct fault_counter **counter = thread_part(thread, threads->context->part);
	if (!*counter) {
		*counter = xcalloc(1, sizeof **counter);
		**counter = (struct fault_counter){thread, thread_key(thread), .stat_fd = -1};
	}
	return *counter;
}

static void destroy_if_unused(struct fault_counter *counter)
{
	if (counter->thread || counter->is_watched)
		return;
	array_deinit(&counter->stacks);
	free(counter);
}

void fault_context_remove_thread(const struct fault_context *context, const struct thread *thread)
{
	struct fault_counter *counter =
		*(struct fault_counter **)thread_part(thread, context->part);
	if (!counter)
		return;
	thread_files_close(&thread->files, &counter->stat_fd);
	counter->thread = NULL;
	destroy_if_unused(counter);
}

static void watch(struct faulting_threads *threads, struct fault_counter *counter)
{
	if (!counter->is_watched)
		array_push(&threads->watched, counter);
	counter->is_watched = true;
}

/* Gives the faults since the previous call. Returns false if the thread is gone. */
static bool take_faults(struct fault_counter *counter, uint64_t *faults)
{
	char stat[1024];
	const struct thread *thread = counter->thread;
	if (!thread ||
	    !thread_files_read(&thread->files, &counter->stat_fd, "stat", stat, sizeof stat))
		return false;
	if (!counter->is_watched)
		thread_files_close(&thread->files, &counter->stat_fd);
	const char *minor = procfs_stat_field(stat, STAT_MINOR_FAULTS_FIELD);
	const char *major = procfs_stat_field(stat, STAT_MAJOR_FAULTS_FIELD);
	if (!minor || !major)
		return false;
	uint64_t total = strtoull(minor, NULL, 10) + strtoull(major, NULL, 10);
	*faults = total - MIN(total, counter->faults);
	counter->faults = total;
	return true;
}

void faulting_threads_init(struct faulting_threads *threads, const struct fault_context *context,
			   struct process *process)
{
	*threads = (struct faulting_threads){.context = context, .process = process};
	uint64_t earlier_faults;
	for (size_t i = 0; i < process_thread_count(process); i++)
		take_faults(counter_of(threads, process_thread(process, i)), &earlier_faults);
}

/* Forgets the stacks and the shares, and goes on watching only the threads that had a share. */
static void start_period(struct faulting_threads *threads)
{
	array_for_each (counter, &threads->watched)
		(*counter)->had_share = false;
	array_for_each (share, &threads->shares)
		((struct fault_counter *)share->thread)->had_share = true;
	threads->shares.count = 0;

	for (size_t i = threads->watched.count; i-- > 0;) {
		struct fault_counter *counter = threads->watched.items[i];
		array_for_each (seen, &counter->stacks)
			raw_stack_release(seen->stack);
		counter->stacks.count = 0;
		counter->is_watched = counter->had_share && counter->thread;
		if (!counter->is_watched)
			array_swap_remove(&threads->watched, i);
		destroy_if_unused(counter);
	}
}

void faulting_threads_deinit(struct faulting_threads *threads)
{
	start_period(threads);
	array_deinit(&threads->watched);
	array_deinit(&threads->shares);
}

static void add_stack(struct fault_counter *counter, const struct raw_stack *stack)
{
	array_for_each (seen, &counter->stacks) {
		if (seen->stack == stack) {
			seen->count++;
			return;
		}
	}
	array_push(&counter->stacks, (struct stack_count){raw_stack_hold(stack), 1});
}

void faulting_threads_saw_running(struct faulting_threads *threads, struct thread *thread,
				  const struct raw_stack *stack)
{
	struct fault_counter *counter = counter_of(threads, thread);
	watch(threads, counter);
	add_stack(counter, stack);
}

static uint64_t add_share(struct faulting_threads *threads, struct fault_counter *counter,
			  uint64_t faults)
{
	if (faults > 0) {
		watch(threads, counter);
		array_push(&threads->shares, (struct fault_share){counter, faults, 0});
	}
	return faults;
}

/* Reads some of the unwatched threads of a list, going on from where it last stopped. */
static uint64_t search(struct faulting_threads *threads, const thread_list *list, size_t *next,
		       size_t limit)
{
	uint64_t total = 0, faults;
	for (size_t left = MIN(list->count, limit); left > 0; left--) {
		struct fault_counter *counter =
			counter_of(threads, list->items[(*next)++ % list->count]);
		if (!counter->is_watched && take_faults(counter, &faults))
			total += add_share(threads, counter, faults);
	}
	return total;
}

static void find_shares(struct faulting_threads *threads, uint64_t pages)
{
	AUTO_ARRAY ARRAY(struct fault_counter *) exited = {0};
	uint64_t total = 0, faults;
	array_for_each (counter, &threads->watched) {
		if (take_faults(*counter, &faults))
			total += add_share(threads, *counter, faults);
		else
			array_push(&exited, *counter);
	}
	if (total < pages)
		total += search(threads, &threads->process->active, &threads->next_active,
				total ? SHORT_SEARCH : LONG_SEARCH);
	if (total < pages)
		total += search(threads, &threads->process->idle, &threads->next_idle,
				total ? SHORT_SEARCH : LONG_SEARCH);
	if (total >= pages)
		return;

	/* Threads that have exited have no fault count to read, so they share the rest. */
	array_for_each (counter, &exited)
		add_share(threads, *counter, (pages - total) / exited.count);
	/* Faults are read after the level, so these may have gone to the previous rise. */
	if (threads->shares.count == 0)
		array_for_each (counter, &threads->watched)
			add_share(threads, *counter, (*counter)->had_share);
}

static const struct raw_stack *unknown_stack(struct sampler *sampler)
{
	return stack_table_marker(&sampler->buffer.stacks, "[unknown]", true);
}

/* All share one wait, since on a crowded CPU it runs out for nearly every thread. */
static void poll_due_threads(struct faulting_threads *threads, int64_t now)
{
	bool has_polled = false;
	array_for_each (share, &threads->shares) {
		struct fault_counter *counter = share->thread;
		if (counter->stacks.count == 0 && counter->thread &&
		    now >= counter->poll_due_nsec) {
			poll_thread_in_tick(threads->context->poll, counter->thread);
			has_polled = true;
		}
	}
	if (has_polled)
		sampler_release(threads->context->sampler, kernel_now() + NSEC_PER_MSEC);
}

/* A thread that no tick saw running is polled now, or else is given its last running stack. */
static void find_stacks(struct faulting_threads *threads)
{
	struct sampler *sampler = threads->context->sampler;
	bool has_ticks = sampler->config.tick_scope != TICK_NOTHING;
	int64_t now = kernel_now();
	/* Ticks poll the threads anyway, and each wait here costs one. */
	for (int i = 0; i < (has_ticks ? 1 : POLL_ATTEMPTS); i++)
		poll_due_threads(threads, now);
	array_for_each (share, &threads->shares) {
		struct fault_counter *counter = share->thread;
		if (!counter->had_share)
			counter->first_share_nsec = now;
		/* A rise's first stacks may be of the allocation before it, and must not last. */
		int64_t early_gap_nsec = (now - counter->first_share_nsec) / 4;
		if (now >= counter->poll_due_nsec)
			counter->poll_due_nsec =
				now +
				(has_ticks ? POLL_GAP_NSEC : MIN(early_gap_nsec, POLL_GAP_NSEC));
	}
	array_for_each (share, &threads->shares) {
		struct fault_counter *counter = share->thread;
		if (counter->stacks.count > 0)
			continue;
		const struct raw_stack *stack =
			counter->thread ? sampler_account(sampler, counter->thread)->last_running
					: NULL;
		add_stack(counter, stack ? stack : unknown_stack(sampler));
	}
}

static void write_share(struct sample_buffer *buffer, const struct fault_share *share,
			int64_t ts_usec)
{
	const struct fault_counter *counter = share->thread;
	uint64_t bytes_left = share->bytes, count_left = 0;
	array_for_each (seen, &counter->stacks)
		count_left += seen->count;
	array_for_each (seen, &counter->stacks) {
		uint64_t bytes = growth_take_share(&bytes_left, &count_left, seen->count);
		sample_buffer_add_growth(
			buffer, (struct raw_growth){ts_usec, counter->key, seen->stack, bytes});
	}
}

void faulting_threads_attribute(struct faulting_threads *threads, const struct resident_rise *rise,
				int64_t ts_usec)
{
	struct sampler *sampler = threads->context->sampler;
	size_t thread_count = process_thread_count(threads->process);
	if (rise->bytes == 0) {
		/* Faults that raised nothing must not count against a thread later. */
		uint64_t harmless_faults;
		if (thread_count > 1)
			array_for_each (counter, &threads->watched)
				take_faults(*counter, &harmless_faults);
		start_period(threads);
		return;
	}
	find_shares(threads, rise->bytes / rise->page_bytes);
	find_stacks(threads);
	growth_divide(rise, threads->shares.items, threads->shares.count);
	array_for_each (share, &threads->shares)
		write_share(&sampler->buffer, share, ts_usec);
	/* The kernel merged pages into a huge one, or a thread came and went unseen. */
	if (threads->shares.count == 0 && thread_count > 0)
		sample_buffer_add_growth(
			&sampler->buffer,
			(struct raw_growth){ts_usec,
					    thread_key(process_thread(threads->process, 0)),
					    unknown_stack(sampler), rise->bytes});
	start_period(threads);
}
