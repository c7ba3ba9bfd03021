#include "record/source/fault_coverage.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/source/rings.h"
#include "target/kernel.h"

#include <errno.h>
#include <string.h>

enum {
	MOST_DESCRIPTORS = 8192,
	/* For all threads together. Heap mode has spent most of its overhead on the heap. */
	SAMPLES_PER_SEC = 1000,
	HEAP_MODE_SAMPLES_PER_SEC = 400,
	HEAP_MODE_HOLDS_PER_SEC = 100,
	HOLDS_PER_SEC = 300,
	MOST_SHARES = 16,
	BURSTS_PER_SEC = 40,
	/* Each CPU counts on its own, and what it has counted is lost with its event. */
	SAMPLES_PER_PERIOD_AND_CPU = 64,
};

#define YOUTH_NSEC (20 * NSEC_PER_MSEC)
#define QUIET_NSEC (250 * NSEC_PER_MSEC)
#define UPDATE_BUDGET_NSEC NSEC_PER_MSEC

struct fault_family {
	struct process *process; /* these two are NULL once they have been removed */
	struct thread *thread;
	uint64_t execs;
	struct fault_settings settings;
	fault_event_list events;
	int64_t opened_nsec;
	int64_t orphaned_nsec;
	bool is_closed;
	bool is_drained; /* the rings have been read since it was closed */
	bool is_stale;
};

struct thread_coverage {
	struct fault_family *family;
	uint64_t inherited_id; /* of the event that first sampled it, until it has a family */
	struct fault_pace pace;
	int64_t added_nsec;
	int64_t active_nsec; /* when it was last sampled or missed */
	bool is_waiting;
	bool has_large_stack;
};

struct process_coverage {
	enum fault_need need;
	uint64_t execs;
	bool has_events;
	int64_t uncovered_nsec; /* threads from before then may have lost what they inherited */
};

static struct thread_coverage *thread_state(const struct fault_coverage *coverage,
					    const struct thread *thread)
{
	return thread_part(thread, coverage->thread_part);
}

static struct process_coverage *process_state(const struct fault_coverage *coverage,
					      const struct process *process)
{
	return process_part(process, coverage->process_part);
}

void fault_coverage_init(struct fault_coverage *coverage, struct sampler *sampler,
			 struct fault_rings *rings)
{
	struct process_table *table = &sampler->table;
	*coverage = (struct fault_coverage){
		.sampler = sampler,
		.rings = rings,
		.thread_part = process_table_add_thread_part(table, sizeof(struct thread_coverage)),
		.process_part =
			process_table_add_process_part(table, sizeof(struct process_coverage)),
		.random = kernel_random(),
		.paced_nsec = sampler->now_nsec,
	};
}

static void take_descriptors(struct fault_coverage *coverage, long count)
{
	coverage->descriptors += count;
	coverage->sampler->table.fds.left -= count;
}

static void close_family(struct fault_coverage *coverage, struct fault_family *family)
{
	if (family->is_closed)
		return;
	fault_events_close(&family->events);
	take_descriptors(coverage, -(long)family->events.count);
	family->is_closed = true;
	if (family->process)
		process_state(coverage, family->process)->uncovered_nsec = kernel_now();
	if (family->thread && thread_state(coverage, family->thread)->family == family)
		thread_state(coverage, family->thread)->family = NULL;
}

void fault_coverage_begin_reading(struct fault_coverage *coverage)
{
	array_for_each (family, &coverage->families)
		(*family)->is_drained = (*family)->is_closed;
}

static void remove_closed_families(struct fault_coverage *coverage)
{
	for (size_t i = coverage->families.count; i-- > 0;) {
		struct fault_family *family = coverage->families.items[i];
		if (!family->is_drained)
			continue;
		array_for_each (event, &family->events)
			map_remove(&coverage->by_event_id, event->id);
		array_deinit(&family->events);
		free(family);
		array_swap_remove(&coverage->families, i);
	}
}

void fault_coverage_deinit(struct fault_coverage *coverage)
{
	array_for_each (family, &coverage->families)
		close_family(coverage, *family);
	fault_coverage_begin_reading(coverage);
	remove_closed_families(coverage);
	array_deinit(&coverage->families);
	array_deinit(&coverage->waiting);
	map_deinit(&coverage->by_event_id);
}

static void add_waiting(struct fault_coverage *coverage, struct thread *thread)
{
	struct thread_coverage *state = thread_state(coverage, thread);
	if (!state->is_waiting && !state->family)
		array_push(&coverage->waiting, thread);
	state->is_waiting |= !state->family;
}

static void remove_thread(struct fault_coverage *coverage, const struct thread *thread)
{
	for (size_t i = coverage->waiting.count; i-- > 0;)
		if (coverage->waiting.items[i] == thread)
			array_swap_remove(&coverage->waiting, i);
	array_for_each (family, &coverage->families) {
		if ((*family)->thread == thread) {
			(*family)->thread = NULL;
			(*family)->orphaned_nsec = coverage->sampler->now_nsec;
		}
	}
}

void fault_coverage_handle_event(struct fault_coverage *coverage, const struct process_event *event)
{
	if (event->kind == THREAD_ADDED) {
		thread_state(coverage, event->thread)->added_nsec = kernel_now();
		add_waiting(coverage, event->thread);
	} else if (event->kind == THREAD_REMOVED) {
		remove_thread(coverage, event->thread);
	} else if (event->kind == PROCESS_REMOVED) {
		array_for_each (family, &coverage->families) {
			if ((*family)->process == event->process) {
				close_family(coverage, *family);
				(*family)->process = NULL;
			}
		}
	}
}

void fault_coverage_set_need(struct fault_coverage *coverage, struct process *process,
			     enum fault_need need)
{
	struct process_coverage *state = process_state(coverage, process);
	if (state->need == need && state->execs == process->program.execs)
		return;
	*state = (struct process_coverage){need, process->program.execs,
					   .uncovered_nsec = kernel_now()};
	array_for_each (family, &coverage->families)
		if ((*family)->process == process)
			close_family(coverage, *family);
	for (size_t i = 0; i < process_thread_count(process); i++)
		add_waiting(coverage, process_thread(process, i));
}

bool fault_coverage_has_process(const struct fault_coverage *coverage,
				const struct process *process)
{
	return process_state(coverage, process)->has_events;
}

uint64_t fault_coverage_period(const struct fault_coverage *coverage, const struct thread *thread)
{
	const struct fault_family *family = thread_state(coverage, thread)->family;
	return family ? family->settings.periods[MAIN_RING] : 0;
}

/* A thread has two families once it gets its own, and passes both on. The older is replaced. */
static bool is_duplicate(struct fault_coverage *coverage, struct fault_family *family,
			 const struct thread *thread, const struct perf_sample *sample)
{
	struct thread_coverage *state = thread_state(coverage, thread);
	struct fault_family *own = state->family;
	if (own && (sample->time_nsec < own->opened_nsec) != (own == family))
		return false;
	if (own) {
		family->is_stale |= own != family;
		return true;
	}
	struct fault_family *first = map_get(&coverage->by_event_id, state->inherited_id);
	if (!first || first->is_closed || first == family || family->is_closed) {
		state->inherited_id = sample->event_id;
		return false;
	}
	(first->opened_nsec < family->opened_nsec ? first : family)->is_stale = true;
	return true;
}

struct fault_family *fault_coverage_accept(struct fault_coverage *coverage,
					   const struct fault *fault)
{
	const struct perf_sample *sample = &fault->sample;
	struct fault_family *family = map_get(&coverage->by_event_id, sample->event_id);
	if (!family || !family->process || family->execs != family->process->program.execs)
		return NULL;
	/* Before Linux 5.13, forks inherit the events too. */
	if (family->process->pid != sample->pid) {
		family->is_stale = true;
		return NULL;
	}
	const struct thread *thread =
		process_table_find_thread(&coverage->sampler->table, sample->tid);
	return thread && is_duplicate(coverage, family, thread, sample) ? NULL : family;
}

uint64_t fault_coverage_count(struct fault_coverage *coverage, struct fault_family *family,
			      const struct fault *fault, const struct built_stack *built)
{
	uint64_t faults = family->settings.periods[fault->ring];
	if (!family->thread)
		return faults;
	struct thread_coverage *state = thread_state(coverage, family->thread);
	fault_pace_note(&state->pace, faults, built->stack);
	state->active_nsec = fault->sample.time_nsec;
	if (built->walk_end == WALK_NEEDS_STACK &&
	    perf_sample_stack_bytes(&fault->sample) == FIRST_STACK_BYTES)
		state->has_large_stack = family->is_stale = true;
	return faults;
}

void fault_coverage_note_missed(struct fault_coverage *coverage, struct thread *thread,
				bool in_few_faults)
{
	struct thread_coverage *state = thread_state(coverage, thread);
	state->active_nsec = coverage->sampler->now_nsec;
	add_waiting(coverage, thread);
	/* Huge pages come in few faults, so a period for small ones would miss most of them. */
	if (in_few_faults)
		state->pace = (struct fault_pace){0};
}

void fault_coverage_set_resting(struct fault_coverage *coverage, struct thread *thread,
				bool is_resting)
{
	struct thread_coverage *state = thread_state(coverage, thread);
	if (!is_resting)
		add_waiting(coverage, thread);
	else if (state->family)
		close_family(coverage, state->family);
}

/* The new events are opened before the old are closed, so that no fault falls between. */
static void open_family(struct fault_coverage *coverage, struct thread *thread)
{
	struct thread_coverage *state = thread_state(coverage, thread);
	struct process_coverage *owner = process_state(coverage, thread->process);
	uint64_t period = fault_pace_choose(&state->pace, fault_coverage_period(coverage, thread),
					    &coverage->random);
	struct fault_family opened = {
		thread->process,
		thread,
		owner->execs,
		.settings = {{period, fault_pace_backup_period(period, &coverage->random)},
			     state->has_large_stack ? PERF_MOST_STACK_BYTES : FIRST_STACK_BYTES,
			     .wakes = owner->need == NEEDS_HOLDS},
	};
	struct fault_family *old = state->family;
	if (fault_events_open(&opened.events, coverage->rings, thread->files.tid,
			      &opened.settings)) {
		opened.opened_nsec = kernel_now();
		state->family = xduplicate(&opened, sizeof opened);
		array_push(&coverage->families, state->family);
		array_for_each (event, &opened.events)
			map_put(&coverage->by_event_id, event->id, state->family);
		take_descriptors(coverage, (long)opened.events.count);
		owner->has_events = true;
	} else if (errno != ESRCH) {
		diagnostics_notice(&coverage->sampler->buffer.diagnostics, "faults_refused",
				   "the page faults of thread %d cannot be sampled (%s), so its "
				   "growth of resident memory is only estimated",
				   thread->files.tid, strerror(errno));
	}
	if (old)
		close_family(coverage, old);
}

static bool is_busy(const struct fault_coverage *coverage, const struct fault_family *family)
{
	return family->thread && !family->is_closed &&
	       coverage->sampler->now_nsec - thread_state(coverage, family->thread)->active_nsec <
		       QUIET_NSEC;
}

static bool has_room(const struct fault_coverage *coverage)
{
	long wanted = coverage->descriptors +
		      (long)(FAULT_RINGS * fault_rings_cpu_count(coverage->rings));
	return wanted <= MOST_DESCRIPTORS && wanted <= coverage->sampler->table.fds.left;
}

static bool make_room(struct fault_coverage *coverage)
{
	for (size_t i = 0; i < coverage->families.count && !has_room(coverage); i++)
		if (!is_busy(coverage, coverage->families.items[i]))
			close_family(coverage, coverage->families.items[i]);
	return has_room(coverage);
}

/* Those for which there is no room wait again once they have been missed. */
static void cover_waiting_threads(struct fault_coverage *coverage, int64_t until_nsec)
{
	int64_t now = coverage->sampler->now_nsec;
	size_t kept = 0;
	array_for_each (item, &coverage->waiting) {
		struct thread *thread = *item;
		struct thread_coverage *state = thread_state(coverage, thread);
		const struct process_coverage *owner = process_state(coverage, thread->process);
		bool has_inherited = state->added_nsec > owner->uncovered_nsec &&
				     now - state->added_nsec < YOUTH_NSEC;
		if (has_inherited || kernel_now() >= until_nsec) {
			coverage->waiting.items[kept++] = thread;
			continue;
		}
		state->is_waiting = false;
		if (owner->need != NEEDS_NO_SAMPLES && !thread->is_gone &&
		    (state->active_nsec ? make_room(coverage) : has_room(coverage)))
			open_family(coverage, thread);
	}
	coverage->waiting.count = kept;
}

static struct fault_budget budget_of(const struct fault_coverage *coverage,
				     const struct fault_family *family, size_t busy_count)
{
	bool is_beside_heap = coverage->sampler->config.heap_collector;
	double holds_per_sec = is_beside_heap ? HEAP_MODE_HOLDS_PER_SEC : HOLDS_PER_SEC;
	double samples_per_sec = is_beside_heap ? HEAP_MODE_SAMPLES_PER_SEC : SAMPLES_PER_SEC;
	double per_sec = family->settings.wakes ? holds_per_sec : samples_per_sec;
	return (struct fault_budget){
		per_sec / (double)MIN(MAX(busy_count, 1), MOST_SHARES),
		MIN(per_sec / BURSTS_PER_SEC, (double)fault_rings_capacity(coverage->rings) / 4),
		SAMPLES_PER_PERIOD_AND_CPU * fault_rings_cpu_count(coverage->rings),
	};
}

/* One whose thread has ended stays until the threads that it started have their own. */
static void pace_families(struct fault_coverage *coverage, int64_t until_nsec)
{
	int64_t now = coverage->sampler->now_nsec, elapsed_nsec = now - coverage->paced_nsec;
	coverage->paced_nsec = now;
	size_t count = coverage->families.count, busy_count = 0;
	array_for_each (family, &coverage->families)
		busy_count += is_busy(coverage, *family);
	for (size_t i = 0; i < count; i++) {
		struct fault_family *family = coverage->families.items[i];
		if (!family->thread || family->is_closed) {
			if (now - family->orphaned_nsec > 2 * YOUTH_NSEC)
				close_family(coverage, family);
			continue;
		}
		struct fault_budget budget = budget_of(coverage, family, busy_count);
		family->is_stale |= fault_pace_advance(
			&thread_state(coverage, family->thread)->pace,
			family->settings.periods[MAIN_RING], elapsed_nsec, &budget);
		if (family->is_stale && kernel_now() < until_nsec)
			open_family(coverage, family->thread);
	}
}

void fault_coverage_update(struct fault_coverage *coverage)
{
	remove_closed_families(coverage);
	pace_families(coverage, kernel_now() + UPDATE_BUDGET_NSEC);
	cover_waiting_threads(coverage, kernel_now() + UPDATE_BUDGET_NSEC);
}
