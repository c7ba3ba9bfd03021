#include "record/source/faulting_threads.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/source/resident_reader.h"
#include "target/procfs.h"

enum {
	/* How many unwatched threads are read if a part of a rise is unexplained, or all of it. */
	SHORT_SEARCH = 8,
	LONG_SEARCH = 256,
	/* A fault is in the kernel, so an ordinary user's first two polls only learn to stop. */
	POLL_ATTEMPTS = 3,
	SAMPLED_PER_STRAY_FAULT = 16,
	STAT_MINOR_FAULTS_FIELD = 10,
	STAT_MAJOR_FAULTS_FIELD = 12,
	STAT_USER_TIME_FIELD = 14,
	STAT_SYSTEM_TIME_FIELD = 15,
};

/* Where there are no ticks, polling a thread at every rise would slow a growing program by 5%. */
#define POLL_GAP_NSEC (15 * NSEC_PER_MSEC)
#define GAP_BETWEEN_JUMPS_NSEC (50 * NSEC_PER_MSEC)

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
	uint64_t sampled_faults; /* since `faults` was read */
	uint64_t stray_faults; /* of those taken last, as many as changes of period may have lost */
	int64_t system_lead;   /* its system time less its user time, in the kernel's ticks */
	int64_t first_system_lead; /* at the first share of the latest jump */
	int64_t jump_nsec;	   /* of its latest share of one */
	int64_t poll_due_nsec;
	int64_t first_share_nsec; /* of the latest unbroken series */
	bool is_watched;
	bool is_estimated;		  /* its share of this rise goes to its stacks */
	bool had_share;			  /* of the previous rise */
	ARRAY(struct stack_count) stacks; /* seen running since then */
};

void fault_context_init(struct fault_context *context, struct sampler *sampler,
			struct fault_samples *samples)
{
	*context = (struct fault_context){
		.sampler = sampler,
		.poll = poll_source_of(sampler),
		.samples = samples,
		.part = process_table_add_thread_part(&sampler->table,
						      sizeof(struct fault_counter *)),
		.random = kernel_random(),
		.level_error_bytes = level_error_bytes(),
	};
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

static int64_t stat_number(const char *stat, int field)
{
	return strtoll(procfs_stat_field(stat, field), NULL, 10);
}

/* Gives the unsampled faults since the previous call. Returns false if the thread is gone. */
static bool take_faults(struct fault_counter *counter, uint64_t *faults)
{
	char stat[1024];
	const struct thread *thread = counter->thread;
	if (!thread ||
	    !thread_files_read(&thread->files, &counter->stat_fd, "stat", stat, sizeof stat))
		return false;
	if (!counter->is_watched)
		thread_files_close(&thread->files, &counter->stat_fd);
	if (!procfs_stat_field(stat, STAT_SYSTEM_TIME_FIELD))
		return false;
	uint64_t total = (uint64_t)(stat_number(stat, STAT_MINOR_FAULTS_FIELD) +
				    stat_number(stat, STAT_MAJOR_FAULTS_FIELD));
	*faults = total - MIN(total, counter->faults + counter->sampled_faults);
	counter->faults = total;
	counter->stray_faults = counter->sampled_faults / SAMPLED_PER_STRAY_FAULT;
	counter->sampled_faults = 0;
	counter->system_lead =
		stat_number(stat, STAT_SYSTEM_TIME_FIELD) - stat_number(stat, STAT_USER_TIME_FIELD);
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

void faulting_threads_note_sampled(struct faulting_threads *threads, pid_t tid, uint64_t faults)
{
	struct thread *thread = process_table_find_thread(&threads->context->sampler->table, tid);
	if (thread)
		counter_of(threads, thread)->sampled_faults += faults;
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

/* All share one wait, since on a crowded CPU it runs out for nearly every thread. */
static void poll_due_threads(struct faulting_threads *threads, int64_t now)
{
	bool has_polled = false;
	array_for_each (share, &threads->shares) {
		struct fault_counter *counter = share->thread;
		if (counter->is_estimated && counter->stacks.count == 0 && counter->thread &&
		    now >= counter->poll_due_nsec) {
			poll_thread_in_tick(threads->context->poll, counter->thread);
			has_polled = true;
		}
	}
	if (has_polled)
		sampler_release(threads->context->sampler, kernel_now() + NSEC_PER_MSEC);
}

/* A thread that no tick saw running is polled now. */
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
}

static bool is_sampled(const struct faulting_threads *threads)
{
	const struct fault_samples *samples = threads->context->samples;
	return samples->is_sampling &&
	       fault_coverage_has_process(&samples->coverage, threads->process);
}

static bool is_in_huge_pages(const struct fault_share *share, const struct resident_rise *rise)
{
	return share->bytes >= rise->huge_page_bytes &&
	       share->bytes / share->faults >= rise->huge_page_bytes / 8;
}

/*
 * Where faults are sampled, the others were taken in system calls. A thread is likely to have been
 * seen in those only if it has spent most of the jump in the kernel. Huge pages are missed for
 * being few, and take that much time anyway.
 */
static bool may_estimate(const struct faulting_threads *threads, const struct fault_share *share,
			 const struct resident_rise *rise)
{
	struct fault_counter *counter = share->thread;
	int64_t now = threads->context->sampler->now_nsec;
	if (now - counter->jump_nsec > GAP_BETWEEN_JUMPS_NSEC)
		counter->first_system_lead = counter->system_lead;
	counter->jump_nsec = now;
	return !is_sampled(threads) || counter->system_lead > counter->first_system_lead ||
	       is_in_huge_pages(share, rise);
}

static void add_marked(const struct faulting_threads *threads, charge_list *charges,
		       struct thread_key thread, const char *marker, uint64_t bytes)
{
	struct stack_table *stacks = &threads->context->sampler->buffer.stacks;
	array_push(charges, (struct raw_charge){thread, stack_table_marker(stacks, marker, true),
						bytes, !is_sampled(threads)});
}

static void add_estimates(const struct faulting_threads *threads, charge_list *charges,
			  const struct fault_share *share)
{
	struct fault_counter *counter = share->thread;
	const struct raw_stack *last =
		counter->thread
			? sampler_account(threads->context->sampler, counter->thread)->last_running
			: NULL;
	if (counter->stacks.count == 0 && last)
		add_stack(counter, last);
	if (counter->stacks.count == 0)
		add_marked(threads, charges, counter->key, "[unknown]", share->bytes);
	uint64_t bytes_left = share->bytes, count_left = 0;
	array_for_each (seen, &counter->stacks)
		count_left += seen->count;
	array_for_each (seen, &counter->stacks) {
		uint64_t bytes = growth_take_share(&bytes_left, &count_left, seen->count);
		array_push(charges, (struct raw_charge){counter->key, seen->stack, bytes, true});
	}
}

/* Also asks for better samples of the thread. */
static const char *explain_miss(const struct faulting_threads *threads,
				const struct fault_share *share, const struct resident_rise *rise)
{
	if (!is_sampled(threads))
		return SLOW_GROWTH;
	struct fault_coverage *coverage = &threads->context->samples->coverage;
	const struct fault_counter *counter = share->thread;
	struct thread *thread = counter->thread;
	if (!thread)
		return BETWEEN_SAMPLES;
	uint64_t period = fault_coverage_period(coverage, thread);
	bool in_few_faults = is_in_huge_pages(share, rise);
	fault_coverage_note_missed(coverage, thread, in_few_faults);
	bool was_unseen = period > 0 && share->faults > 2 * period + counter->stray_faults &&
			  !in_few_faults && !coverage->rings->were_full;
	return was_unseen ? IN_THE_KERNEL : BETWEEN_SAMPLES;
}

/* The kernel merged pages into a huge one, or a thread came and went unseen. */
static void add_threadless(const struct faulting_threads *threads, charge_list *charges,
			   uint64_t bytes, bool is_jump)
{
	const struct thread *thread = process_any_thread(threads->process);
	pid_t pid = threads->process->pid;
	const char *marker = is_jump ? "[unknown]" : SLOW_GROWTH;
	add_marked(threads, charges, (struct thread_key){pid, thread ? thread->files.tid : pid},
		   is_sampled(threads) ? BETWEEN_SAMPLES : marker, bytes);
}

charge_list faulting_threads_attribute(struct faulting_threads *threads,
				       const struct resident_rise *rise, bool is_jump)
{
	charge_list charges = {0};
	if (rise->bytes == 0) {
		/* Faults that raised nothing must not count against a thread later. */
		uint64_t harmless_faults;
		if (process_thread_count(threads->process) > 1 && !is_sampled(threads))
			array_for_each (counter, &threads->watched)
				take_faults(*counter, &harmless_faults);
		start_period(threads);
		return charges;
	}
	find_shares(threads, rise->bytes / rise->page_bytes);
	growth_divide(rise, threads->shares.items, threads->shares.count);
	bool has_estimates = false;
	array_for_each (share, &threads->shares) {
		struct fault_counter *counter = share->thread;
		counter->is_estimated = is_jump && may_estimate(threads, share, rise);
		has_estimates |= counter->is_estimated;
	}
	if (has_estimates)
		find_stacks(threads);
	array_for_each (share, &threads->shares) {
		const struct fault_counter *counter = share->thread;
		const char *marker = explain_miss(threads, share, rise);
		if (counter->is_estimated)
			add_estimates(threads, &charges, share);
		else
			add_marked(threads, &charges, counter->key, marker, share->bytes);
	}
	if (threads->shares.count == 0)
		add_threadless(threads, &charges, rise->bytes, is_jump);
	start_period(threads);
	return charges;
}
