#include "record/source/perf.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/source/rings.h"
#include "record/source/shot_delay.h"
#include "target/kernel.h"

enum {
	SAMPLES_TO_LEARN = 100,
	SPARE_STACK_BYTES = 2048,
	/* Unused stacks that are kept: more when paced by CPU time, which comes in bursts. */
	STEADY_BACKLOG = 2,
	BURSTY_BACKLOG = 12,
	SHOT_LATENCY_NSEC = 40000, /* from the end of its period until a sample can be read */
	USER_TIME_SHOT_LATENCY_NSEC = 100000,
	CHECKS_OF_A_SHOT = 3,
	LONGEST_AWAITED_DELAY_NSEC = 250000,
	/* How far a running thread's CPU time lags, as /proc shows it. */
	USUAL_LAG_NSEC = 4000000,
	LONGEST_LAG_NSEC = 10000000,
};

struct perf_thread {
	struct thread *thread;
	uint64_t execs;
	uint32_t stack_bytes;
	uint64_t deepest_bytes; /* that a walk has needed */
	uint64_t samples;
	struct stack_queue queue;
	const struct raw_stack *latest; /* NULL if there is none, or a later one was dropped */
	int64_t latest_nsec;

	int64_t covered_cpu_nsec; /* the CPU time that periodic samples account for; or 0 */
	struct schedstat armed_at;
	bool has_shot;	      /* that has not been looked at since it fired */
	unsigned checks_left; /* of a shot that is awaited, and then observed without the queue */
};

struct perf_source {
	struct source source;
	struct thread_part part; /* a pointer to a perf_thread, or NULL */
	struct rings_source *rings;
	struct shot_delays delays;
	ARRAY(struct perf_thread *) awaited;
};

extern const struct source_ops perf_source;

struct perf_source *perf_source_of(const struct sampler *sampler)
{
	return (struct perf_source *)sampler_source(sampler, &perf_source);
}

static struct perf_thread **state_of(const struct perf_source *perf, const struct thread *thread)
{
	return thread_part(thread, perf->part);
}

static void stop_awaiting(struct perf_source *perf, struct perf_thread *state)
{
	for (size_t i = perf->awaited.count; state->checks_left > 0 && i-- > 0;) {
		if (perf->awaited.items[i] == state) {
			array_swap_remove(&perf->awaited, i);
			state->checks_left = 0;
		}
	}
}

void perf_close(struct perf_source *perf, const struct thread *thread)
{
	AUTO_FREE struct perf_thread *state = TAKE(*state_of(perf, thread));
	if (!state)
		return;
	stop_awaiting(perf, state);
	thread_account_set_queue(sampler_account(perf->source.sampler, thread), NULL);
	stack_queue_trim(&state->queue, 0);
	raw_stack_release(state->latest);
	rings_close(perf->rings, thread);
}

static struct perf_thread *open_state(struct perf_source *perf, struct thread *thread)
{
	struct sampler *sampler = perf->source.sampler;
	struct perf_thread **state = state_of(perf, thread);
	if (*state)
		return *state;
	bool deep = stack_builder_deepest(&sampler->builder, thread) > FIRST_STACK_BYTES / 2;
	*state = xcalloc(1, sizeof **state);
	(*state)->thread = thread;
	(*state)->execs = thread->process->program.execs;
	(*state)->stack_bytes = deep ? PERF_MOST_STACK_BYTES : FIRST_STACK_BYTES;
	thread_account_set_queue(sampler_account(sampler, thread), &(*state)->queue);
	return *state;
}

/* NULL stands for a sample that was dropped, whose time must go to a later one. */
static void add_stack(struct sampler *sampler, struct perf_thread *state,
		      const struct raw_stack *stack)
{
	raw_stack_assign(&state->latest, stack);
	state->latest_nsec = sampler->now_nsec;
	if (stack && state->checks_left > 0)
		sampler_observe_running(sampler, state->thread, stack, &state->armed_at);
	else if (stack)
		stack_queue_add(&state->queue, stack);
}

static void add_unseen_sample(struct sampler *sampler, struct perf_thread *state)
{
	bool is_left_to_stops = policy_note_kernel_time(&sampler->policy, state->thread);
	add_stack(sampler, state,
		  is_left_to_stops ? NULL : stack_build_kernel_alone(&sampler->builder, NULL));
}

/* The copy costs the thread time. It shrinks once, to fit; after a cut it stays large. */
static void fit_copy(struct perf_thread *state, const struct built_stack *built)
{
	state->deepest_bytes = MAX(state->deepest_bytes, built->stack_bytes);
	uint64_t enough = roundup(state->deepest_bytes + SPARE_STACK_BYTES, sizeof(uint64_t));
	if (built->walk_end == WALK_NEEDS_STACK)
		state->stack_bytes = PERF_MOST_STACK_BYTES;
	else if (++state->samples == SAMPLES_TO_LEARN && state->stack_bytes == FIRST_STACK_BYTES &&
		 enough <= FIRST_STACK_BYTES / 2)
		state->stack_bytes = (uint32_t)enough;
}

static void add_sample(struct sampler *sampler, struct perf_thread *state,
		       const struct perf_ring *ring, const struct perf_sample *sample)
{
	struct thread *thread = state->thread;
	sampler_count(sampler, STAT_PERF_SAMPLES, 1);
	history_note_user_time(sampler_history(sampler, thread));
	if (!sample->registers.known) {
		add_stack(sampler, state, stack_build_kernel_alone(&sampler->builder, sample));
		return;
	}
	if (!sampler_prepare(sampler, thread))
		return;
	struct capture capture = capture_of_sample(thread, sample);
	capture.is_late = true;
	struct built_stack built = stack_build(&sampler->builder, &capture);
	fit_copy(state, &built);
	if (built.lacks_runtime_frames) {
		sampler_count(sampler, STAT_INTERPRETED_FRAMES_LOST, 1);
		history_note_runtime_frames(sampler_history(sampler, thread), true);
		/* Unheld reads would give its time to the runtime's frames, so there it stays. */
		if (policy_method(&sampler->policy, thread) != METHOD_UNHELD)
			built.stack = NULL;
	} else if (built.walk_end == WALK_NEEDS_STACK) {
		bool can_grow = ring->settings.contents.stack_bytes < PERF_MOST_STACK_BYTES;
		if (!can_grow)
			history_note_deep_stack(sampler_history(sampler, thread),
						sampler->now_nsec);
		if (can_grow || policy_keeps_deep_stacks(&sampler->policy, thread))
			built.stack = NULL;
		sampler_count(sampler,
			      built.stack ? STAT_PERF_STACKS_CUT : STAT_PERF_STACKS_RETAKEN, 1);
	}
	add_stack(sampler, state, built.stack);
}

/* A library can come and go between two reads of the ring, which the mappings would not show. */
static bool next_sample(const struct thread *thread, struct perf_ring *ring,
			struct perf_sample *sample)
{
	struct address_space *space = thread->process->program.space;
	for (struct perf_mapping mapped; space && perf_ring_look_ahead(ring, &mapped);)
		address_space_note_mapping(space, mapped.start, mapped.end, mapped.time_nsec);
	return perf_ring_next(ring, sample);
}

/* Returns how many samples the kernel took, kept or not. */
static int64_t drain(struct sampler *sampler, struct perf_thread *state, struct perf_ring *ring)
{
	int64_t taken = 0;
	for (struct perf_sample sample; next_sample(state->thread, ring, &sample); taken++)
		/* The event follows its thread through an exec, in which the id may change. */
		if (sample.tid == state->thread->files.tid)
			add_sample(sampler, state, ring, &sample);
	uint64_t lost = perf_ring_take_lost(ring);
	sampler_count(sampler, STAT_PERF_LOST, lost);
	return taken + (int64_t)lost;
}

static void collect_periodic(struct sampler *sampler, struct perf_thread *state,
			     struct perf_ring *ring)
{
	int64_t period_nsec = ring->settings.period_nsec;
	bool was_full = perf_ring_is_full(ring);
	state->covered_cpu_nsec += drain(sampler, state, ring) * period_nsec;
	if (ring->settings.contents.sees_kernel)
		return;

	/* Withheld samples show as CPU time. Stolen time has samples, but no CPU time. */
	int64_t cpu_nsec = sampler_account(sampler, state->thread)->cpu_nsec;
	if (was_full)
		state->covered_cpu_nsec = cpu_nsec + USUAL_LAG_NSEC;
	state->covered_cpu_nsec =
		MIN(state->covered_cpu_nsec, cpu_nsec + LONGEST_LAG_NSEC + period_nsec);
	for (; cpu_nsec - state->covered_cpu_nsec >= 2 * period_nsec;
	     state->covered_cpu_nsec += period_nsec)
		add_unseen_sample(sampler, state);
}

static void collect_shot(struct sampler *sampler, struct perf_thread *state, struct perf_ring *ring)
{
	if (!state->has_shot)
		return;
	if (perf_ring_shot_was_unseen(ring)) {
		perf_ring_disarm(ring);
		perf_ring_discard(ring);
		add_unseen_sample(sampler, state);
	} else {
		drain(sampler, state, ring);
	}
	state->has_shot = ring->is_armed;
}

/* It may free the thread's state. */
static void collect(struct perf_source *perf, struct perf_thread *state)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread *thread = state->thread;
	sampler_confirm(sampler, thread);
	if (state->execs != thread->process->program.execs) {
		perf_close(perf, thread);
		return;
	}
	bool steady =
		sampler->policy.perf.sees_kernel && sampler->config.weighting == WEIGH_ELAPSED_TIME;
	stack_queue_trim(&state->queue, steady ? STEADY_BACKLOG : BURSTY_BACKLOG);

	struct perf_ring *ring = rings_find(perf->rings, thread);
	if (ring && ring->settings.timing == PERF_PERIODIC) {
		collect_periodic(sampler, state, ring);
		return;
	}
	state->covered_cpu_nsec = 0;
	if (ring)
		collect_shot(sampler, state, ring);
	else
		state->has_shot = false;
	if (!state->has_shot)
		stop_awaiting(perf, state);
}

void perf_collect(struct perf_source *perf, struct thread *thread)
{
	struct perf_thread *state = *state_of(perf, thread);
	if (!state)
		return;
	stop_awaiting(perf, state);
	collect(perf, state);
}

/* Until the kernel's sample of this moment takes its place, the one before stands in. */
static void repeat_latest(struct sampler *sampler, const struct perf_thread *state,
			  const struct schedstat *now)
{
	if (state->latest)
		thread_account_observe(
			&sampler->time, sampler_account(sampler, state->thread),
			&(struct observation){running_in(state->latest), *now, false});
}

static void sample_periodic(struct sampler *sampler, struct perf_thread *state,
			    const struct perf_ring *ring, const struct schedstat *now)
{
	state->has_shot = false;
	if (state->covered_cpu_nsec == 0)
		state->covered_cpu_nsec = now->cpu_nsec + USUAL_LAG_NSEC;
	/* Silence may mean that the thread is in the kernel, which its CPU time has yet to show. */
	int64_t silent_nsec = sampler->now_nsec - state->latest_nsec;
	if (ring->settings.contents.sees_kernel || silent_nsec == 0 ||
	    silent_nsec > LONGEST_LAG_NSEC + 2 * ring->settings.period_nsec)
		repeat_latest(sampler, state, now);
}

/* Returns whether a sample is to come. */
static bool arm(struct perf_source *perf, struct perf_thread *state, struct perf_ring *ring,
		const struct schedstat *now)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_history *history = sampler_history(sampler, state->thread);
	/* At the very highest rates, an arming can be undone by the end of the shot before it. */
	if (ring->is_armed && now->cpu_nsec - state->armed_at.cpu_nsec <= LONGEST_LAG_NSEC)
		return true;
	if (history_is_queued(history, now) ||
	    (state->latest && history_skips_tick(history, &perf->delays.random)))
		return false;
	state->armed_at = *now;
	if (shot_delay_arm(sampler, &perf->delays, state->thread, ring, now) ||
	    !sampler_tells_queued_apart(sampler) ||
	    shot_delay_for_queued(sampler, &perf->delays, state->thread, ring, now))
		return true;
	perf_ring_disarm(ring);
	history_note_queued(history, now);
	return false;
}

/* As a rule the next poll collects a shot, which saves a wake-up. */
static bool is_urgent(const struct sampler *sampler, const struct perf_thread *state)
{
	return !state->latest || !sampler->policy.perf.sees_kernel ||
	       sampler->policy.estimates_growth || sampler->config.tick_scope == TICK_NOTHING ||
	       program_has_runtime(state->thread);
}

/* A check can preempt the thread, and a shot that fires meanwhile would fall in the kernel. */
static int64_t shot_latency_nsec(const struct sampler *sampler)
{
	return sampler->policy.perf.sees_kernel ? SHOT_LATENCY_NSEC : USER_TIME_SHOT_LATENCY_NSEC;
}

static void sample_once(struct perf_source *perf, struct perf_thread *state, struct perf_ring *ring,
			const struct schedstat *now)
{
	struct sampler *sampler = perf->source.sampler;
	enum tick_scope scope = sampler->config.tick_scope;
	/* On a crowded CPU every shot may come late, and growth must not stay with an older one. */
	if (scope == TICK_NOTHING)
		repeat_latest(sampler, state, now);
	if (scope == TICK_NOTHING || scope == TICK_SNAPSHOT)
		raw_stack_assign(&state->latest, NULL);
	state->has_shot = arm(perf, state, ring, now);
	repeat_latest(sampler, state, now);
	if (!state->has_shot || ring->delay_nsec > LONGEST_AWAITED_DELAY_NSEC ||
	    !is_urgent(sampler, state))
		return;
	state->armed_at = *now;
	state->checks_left = CHECKS_OF_A_SHOT;
	array_push(&perf->awaited, state);
	perf->source.due_nsec =
		MIN(perf->source.due_nsec, kernel_now() + ring->settings.period_nsec +
						   ring->delay_nsec + shot_latency_nsec(sampler));
}

bool perf_sample_running(struct perf_source *perf, struct thread *thread, enum perf_timing timing,
			 const struct schedstat *now)
{
	struct perf_thread *state = open_state(perf, thread);
	const struct perf_ring *old = rings_find(perf->rings, thread);
	if (old && old->settings.contents.stack_bytes != state->stack_bytes)
		state->covered_cpu_nsec = 0;
	struct perf_ring *ring = rings_open(perf->rings, thread, timing, state->stack_bytes);
	if (ring && timing == PERF_PERIODIC)
		sample_periodic(perf->source.sampler, state, ring, now);
	else if (ring)
		sample_once(perf, state, ring, now);
	return ring != NULL;
}

bool perf_catch_up(struct perf_source *perf, struct thread *thread, const struct schedstat *now)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_account *account = sampler_account(sampler, thread);
	perf_collect(perf, thread);
	const struct perf_thread *state = *state_of(perf, thread);
	if (!state) {
		/* It has called exec, and the time before that must not go to the new program. */
		thread_account_confirm(&sampler->time, account, sampler->time.slot);
		return false;
	}
	thread_account_drain_queue(&sampler->time, account);
	/* A sleep can be too short for a sample. */
	if (state->latest && account->seen_slot == sampler->time.slot - 1)
		thread_account_confirm(&sampler->time, account, sampler->time.slot);
	return state->latest && state->latest_nsec == sampler->now_nsec &&
	       perf_sample_running(perf, thread, PERF_PERIODIC, now);
}

static void collect_awaited(struct perf_source *perf)
{
	for (size_t i = perf->awaited.count; i-- > 0;)
		collect(perf, perf->awaited.items[i]);
}

/* A thread that has not run by the last check is left to its next poll. */
static void check_awaited(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	collect_awaited(perf);
	for (size_t i = perf->awaited.count; i-- > 0;)
		if (--perf->awaited.items[i]->checks_left == 0)
			array_swap_remove(&perf->awaited, i);
	int64_t next_nsec = kernel_now() + 2 * shot_latency_nsec(source->sampler);
	source->due_nsec = perf->awaited.count > 0 ? next_nsec : INT64_MAX;
}

static void wait_for_shots(struct source *source, int64_t until_nsec)
{
	struct perf_source *perf = (struct perf_source *)source;
	for (int64_t pause_nsec = shot_latency_nsec(source->sampler), now;
	     perf->awaited.count > 0 && (now = kernel_now()) < until_nsec;
	     pause_nsec = MIN(2 * pause_nsec, NSEC_PER_MSEC)) {
		kernel_sleep_until(MIN(now + pause_nsec, until_nsec));
		collect_awaited(perf);
	}
}

static void init(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	struct sampler *sampler = source->sampler;
	perf->rings = rings_source_of(sampler);
	perf->delays.random = kernel_random();
	perf->part = process_table_add_thread_part(&sampler->table, sizeof(struct perf_thread *));
}

static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == THREAD_REMOVED)
		perf_close((struct perf_source *)source, event->thread);
}

/* The last tick's samples have no poll after them. */
static void finish(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	wait_for_shots(source, kernel_now() + NSEC_PER_MSEC);
	array_for_each (process, &source->sampler->table.active) {
		array_for_each (thread, &(*process)->active) {
			perf_collect(perf, *thread);
			/* sprof may yet wait long for its reader. */
			rings_close(perf->rings, *thread);
		}
	}
}

static void deinit(struct source *source)
{
	array_deinit(&((struct perf_source *)source)->awaited);
}

const struct source_ops perf_source = {
	.size = sizeof(struct perf_source),
	.init = init,
	.work = check_awaited,
	.release = wait_for_shots,
	.handle_event = handle_event,
	.finish = finish,
	.deinit = deinit,
};
