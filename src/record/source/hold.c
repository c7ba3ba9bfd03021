#include "record/source/hold.h"

#include "base/clock.h"
#include "record/source/rings.h"
#include "runtime/merge.h"
#include "target/holder.h"
#include "target/kernel.h"
#include "unwind/arch.h"

enum {
	MOST_FAILURES = 50,
	MOST_FAILURES_WITHOUT_TICKS = 8,
	LATE_HOLDS_FOR_NOTICE = 100,
	UNDELAYED_HOLDS_FOR_NOTICE = 300,
};

/* How long the holder may take to get the CPU, or the thread to reach its sample. */
#define TIMEOUT_NSEC (2 * NSEC_PER_MSEC)
#define SHOT_TIMEOUT_NSEC (300 * NSEC_PER_USEC)
#define SNAPSHOT_TIMEOUT_NSEC (50 * NSEC_PER_MSEC)
/* Long enough for the thread to have its CPU back, and well over an interrupt's journey. */
#define LEAST_DELAY_NSEC (20 * NSEC_PER_USEC)

struct hold_source {
	struct source source;
	struct rings_source *rings;
	struct holder *holder; /* started at the first need */
	struct random random;
	int64_t uncounted_nsec;		   /* of holds, less than a microsecond */
	uint64_t timely_count, late_count; /* of holds at a sample */
	uint64_t undelayed_count; /* of holds whose thread's timeslices are too short for a delay */
};

/* The holder's, while the sampling thread waits for it. */
struct hold {
	struct sampler *sampler;
	struct thread *thread;
	struct perf_ring *ring;	    /* of the shot that begins it, or NULL */
	struct perf_ring *switches; /* or NULL */
	struct schedstat schedstat; /* read before `cpu` */
	int cpu;
	int64_t delay_nsec; /* for which the thread runs on after the holder has first come */

	struct perf_sample sample;
	struct capture capture;
	bool has_left_sample;
	bool fell_asleep; /* during the delay */
	bool is_proven;
	int64_t held_nsec;
};

extern const struct source_ops hold_source;

struct hold_source *hold_source_of(const struct sampler *sampler)
{
	return (struct hold_source *)sampler_source(sampler, &hold_source);
}

/* Returns whether the thread stood still. If not, `hold` is ready for another attempt. */
static bool copy(struct hold *hold, const struct perf_sample *sample, int64_t time_nsec)
{
	struct stack_builder *builder = &hold->sampler->builder;
	if (hold->cpu != kernel_getcpu())
		return false;
	if (sample)
		hold->capture = capture_thread_at_sample(builder, hold->thread, sample, time_nsec);
	else if (hold->switches && perf_ring_keep_newest(hold->switches, &hold->sample) &&
		 hold->sample.registers.known)
		hold->capture =
			capture_thread(builder, hold->thread, &hold->sample.registers, time_nsec);
	else
		hold->capture = capture_runtime_alone(builder, hold->thread, time_nsec, true);
	hold->has_left_sample = sample && capture_needs_walk(builder, &hold->capture) &&
				!perf_sample_is_still_live(sample);
	sampler_note_still(hold->sampler, hold->thread, time_nsec);

	int64_t timeslices = hold->schedstat.timeslices;
	if (sampler_read_schedstat(hold->sampler, hold->thread, &hold->schedstat) &&
	    hold->schedstat.timeslices == timeslices)
		return true;
	hold->cpu = thread_files_read_stat(&hold->thread->files).cpu;
	return false;
}

static void reread_after_delay(struct hold *hold)
{
	sampler_read_schedstat(hold->sampler, hold->thread, &hold->schedstat);
	struct thread_stat stat = thread_files_read_stat(&hold->thread->files);
	hold->cpu = stat.cpu;
	hold->fell_asleep = !stat.is_running;
}

static void run_hold(void *context)
{
	struct hold *hold = context;
	struct perf_sample *sample = hold->ring ? &hold->sample : NULL;
	int64_t start = kernel_now();
	if (sample && !(perf_ring_peek(hold->ring, sample) && sample->registers.known))
		return;
	if (hold->delay_nsec > 0)
		reread_after_delay(hold);
	if (hold->fell_asleep)
		return;
	/* The first attempt fails if the thread got its CPU anew before the holder did. */
	bool stood_still = copy(hold, sample, start);
	stood_still = stood_still || copy(hold, sample, start);
	hold->is_proven = stood_still && !hold->has_left_sample;
	hold->held_nsec = kernel_now() - start;
}

static bool is_snapshot(const struct sampler *sampler)
{
	return sampler->config.tick_scope == TICK_SNAPSHOT;
}

/* Returns whether holds of the thread go on. */
static bool note_failure(const struct hold *hold, bool is_hopeless)
{
	struct sampler *sampler = hold->sampler;
	bool has_ticks = sampler->config.tick_scope != TICK_NOTHING && !is_snapshot(sampler);
	unsigned limit = has_ticks ? MOST_FAILURES : MOST_FAILURES_WITHOUT_TICKS;
	if (hold->thread->is_gone || hold->cpu < 0)
		return true;
	sampler_count(sampler, STAT_HOLDS_FAILED, 1);
	if (!history_note_failed_hold(sampler_history(sampler, hold->thread),
				      is_hopeless ? 0 : limit, kernel_now()))
		return true;
	diagnostics_notice(&sampler->buffer.diagnostics, "hold_failed",
			   "thread %d cannot be held, as when it has a real-time priority or a CPU "
			   "that sprof may not use; it is %s instead",
			   hold->thread->files.tid,
			   policy_may_stop(&sampler->policy, hold->thread->process)
				   ? "stopped"
				   : "read as it runs");
	return false;
}

static bool post(struct hold_source *holds, struct hold *hold)
{
	if (!holds->holder)
		holds->holder = holder_create();
	struct holder_task task = {run_hold, hold, hold->cpu, hold->ring ? hold->ring->fd : -1,
				   hold->delay_nsec};
	return holds->holder && holder_post(holds->holder, &task);
}

static bool await(struct hold_source *holds, int64_t timeout_nsec)
{
	if (is_snapshot(holds->source.sampler))
		timeout_nsec = SNAPSHOT_TIMEOUT_NSEC;
	return holder_await(holds->holder, kernel_now() + timeout_nsec);
}

static void count_hold(struct hold_source *holds, const struct hold *hold)
{
	struct sampler *sampler = hold->sampler;
	history_note_hold(sampler_history(sampler, hold->thread));
	holds->uncounted_nsec += hold->held_nsec;
	sampler_count(sampler, STAT_HOLDS, 1);
	sample_buffer_count_usec(&sampler->buffer, STAT_HOLD_USEC, &holds->uncounted_nsec);
}

/* A call that the thread has made since its sample leaves the sampled stack as it was. */
static bool has_called_since_sample(const struct hold *hold)
{
	return hold->ring && hold->capture.runtime.result == COPY_TAKEN &&
	       frames_reach_below(&hold->sampler->builder.runtime_frames,
				  hold->capture.registers.values[REGISTER_SP]);
}

static const struct raw_stack *build_stack(const struct hold *hold)
{
	struct sampler *sampler = hold->sampler;
	struct thread_history *history = sampler_history(sampler, hold->thread);
	struct built_stack built = stack_build(&sampler->builder, &hold->capture);
	if (built.stack_bytes > PERF_MOST_STACK_BYTES)
		history_note_deep_stack(history, sampler->now_nsec);
	if (built.outgrew_sample && perf_sample_stack_bytes(&hold->sample) == FIRST_STACK_BYTES)
		history_note_large_stack(history);
	return built.stack;
}

uint32_t hold_stack_bytes(const struct hold_source *holds, const struct thread *thread)
{
	return sampler_history(holds->source.sampler, thread)->has_large_stack
		       ? PERF_MOST_STACK_BYTES
		       : FIRST_STACK_BYTES;
}

static void observe(const struct hold *hold, bool had_cpu)
{
	struct sampler *sampler = hold->sampler;
	if (!sampler_confirm(sampler, hold->thread))
		return;
	const struct raw_stack *stack = build_stack(hold);
	if (!stack) {
		/* It stands within the push of a frame until it has had a CPU again. */
		history_note_queued(sampler_history(sampler, hold->thread), &hold->schedstat);
		return;
	}
	if (has_called_since_sample(hold)) {
		sampler_count(sampler, STAT_HOLDS_FAILED, 1);
		return;
	}
	/* The reading can prove later that it has not run since, but it may have gone to sleep. */
	struct blocked_call call;
	bool is_stable = thread_read_call(hold->thread, &call) == THREAD_RUNNING;
	struct raw_activity activity = had_cpu ? running_in(stack) : queued_in(stack);
	sampler_observe(sampler, hold->thread,
			&(struct observation){activity, hold->schedstat, is_stable});
}

static struct hold plan_hold(struct hold_source *holds, struct thread *thread,
			     const struct schedstat *now)
{
	struct sampler *sampler = holds->source.sampler;
	struct thread_stat stat = thread_files_read_stat(&thread->files);
	struct thread_history *history = sampler_history(sampler, thread);
	history_set_beside(history, stat.cpu == kernel_getcpu());
	if (stat.cpu >= 0)
		history_note_faults(history, stat.minor_faults, sampler->now_nsec);
	return (struct hold){
		.sampler = sampler, .thread = thread, .schedstat = *now, .cpu = stat.cpu};
}

/*
 * A wake-up from another CPU marks the thread for preemption at once, but its interrupt takes
 * microseconds. A system call or a page fault in between would get the sample, and so the time of
 * the code around it. A timer on the thread's own CPU has no such gap, but doubles the cost, so it
 * is left out where reports of switches show no need. It misses the start of each timeslice, so
 * those must be long.
 */
static int64_t choose_delay(struct hold_source *holds, const struct hold *hold)
{
	const struct thread_history *history = sampler_history(hold->sampler, hold->thread);
	if (!history->has_long_timeslices ||
	    (hold->switches && !history_enters_kernel_often(history)))
		return 0;
	return LEAST_DELAY_NSEC + (int64_t)random_below(&holds->random, 2 * LEAST_DELAY_NSEC);
}

static void note_undelayed_hold(struct hold_source *holds, const struct hold *hold)
{
	const struct sampler *sampler = hold->sampler;
	if (!sampler->policy.perf.sees_kernel && sampler->config.tick_scope == TICK_ALL_THREADS &&
	    ++holds->undelayed_count >= UNDELAYED_HOLDS_FOR_NOTICE)
		diagnostics_notice(
			&hold->sampler->buffer.diagnostics, "calls_overcounted",
			"thread %d switches so often that each of its system calls can get "
			"microseconds of the code around it; root's perf events and "
			"--nonblocking avoid that",
			hold->thread->files.tid);
}

static bool is_in_system_call(const struct hold *hold)
{
	uint64_t pc = hold->capture.registers.values[REGISTER_PC];
	const struct region *region = address_space_peek(hold->thread->process->program.space, pc);
	return region && region->module &&
	       arch_follows_system_call(region->image, pc - region->bias);
}

static bool sample_runtime(struct hold_source *holds, struct thread *thread,
			   const struct schedstat *now, struct perf_ring *switches,
			   const char *leaf_marker)
{
	struct sampler *sampler = holds->source.sampler;
	struct hold hold = plan_hold(holds, thread, now);
	hold.switches = switches;
	bool is_beside = hold.cpu == kernel_getcpu();
	if (hold.cpu < 0 || now->timeslices == 0)
		return note_failure(&hold, false);
	hold.delay_nsec = is_beside ? 0 : choose_delay(holds, &hold);
	if (is_beside)
		run_hold(&hold);
	else if (post(holds, &hold))
		await(holds, TIMEOUT_NSEC);
	else
		return note_failure(&hold, true);
	if (hold.fell_asleep)
		return true;
	if (!hold.is_proven)
		return note_failure(&hold, false);

	count_hold(holds, &hold);
	bool has_frames = hold.capture.runtime.result != COPY_NO_FRAMES;
	history_note_runtime_frames(sampler_history(sampler, thread), has_frames);
	/* It left its CPU before the ring could tell of that, and will do so again. */
	if (switches && !hold.capture.registers.known)
		return true;
	if (!has_frames && !switches)
		return false;
	if (!is_beside && !switches && !hold.delay_nsec)
		note_undelayed_hold(holds, &hold);
	if (switches && is_in_system_call(&hold))
		history_note_held_in_call(sampler_history(sampler, thread));
	hold.capture.leaf_marker = leaf_marker;
	/* A thread that waits for a CPU may stand where it woke, which earned it no CPU time. */
	bool had_cpu = is_beside ? sampler_may_sample_beside(sampler, thread)
				 : hold.schedstat.cpu_nsec != now->cpu_nsec ||
					   !sampler_tells_queued_apart(sampler);
	if (sampler->config.weighting == WEIGH_CPU_TIME && !had_cpu)
		sampler_observe_waiting(sampler, thread, NULL, NO_SYSCALL, &hold.schedstat);
	else
		observe(&hold, had_cpu);
	return true;
}

bool hold_sample(struct hold_source *holds, struct thread *thread, const struct schedstat *now)
{
	struct sampler *sampler = holds->source.sampler;
	if (!is_snapshot(sampler) && history_is_queued(sampler_history(sampler, thread), now))
		return true;
	/* Nothing would read the reports of its switches, for which it pays. */
	const struct perf_ring *ring = rings_find(holds->rings, thread);
	if (ring && ring->settings.timing == PERF_SWITCH_OUT)
		rings_close(holds->rings, thread);
	return sample_runtime(holds, thread, now, NULL, NULL);
}

bool hold_sample_at_switch(struct hold_source *holds, struct thread *thread,
			   const struct schedstat *now)
{
	if (history_is_queued(sampler_history(holds->source.sampler, thread), now))
		return true;
	struct perf_ring *switches = rings_open(holds->rings, thread, PERF_SWITCH_OUT, 0);
	if (!switches)
		return false;
	/* This makes room for the switch to the holder. */
	struct perf_sample earlier;
	perf_ring_keep_newest(switches, &earlier);
	return sample_runtime(holds, thread, now, switches, NULL);
}

/* Without its registers, a runtime's frames still show who called the kernel. */
static bool sample_unseen(struct hold_source *holds, struct thread *thread,
			  const struct schedstat *now)
{
	struct sampler *sampler = holds->source.sampler;
	if (policy_note_kernel_time(&sampler->policy, thread))
		return false;
	if (sampler_history(sampler, thread)->has_runtime_frames)
		return sample_runtime(holds, thread, now, NULL, IN_THE_KERNEL);
	sampler_observe_running(sampler, thread, stack_build_kernel_alone(&sampler->builder, NULL),
				now);
	return true;
}

/* A late hold is dropped, and short calls are the likeliest to have ended by then. */
static void note_timeliness(struct hold_source *holds, const struct hold *hold)
{
	holds->timely_count += hold->is_proven;
	holds->late_count += hold->has_left_sample;
	if (hold->has_left_sample && holds->late_count >= LATE_HOLDS_FOR_NOTICE &&
	    3 * holds->late_count > holds->timely_count)
		diagnostics_notice(
			&hold->sampler->buffer.diagnostics, "holds_late",
			"threads often ran on before sprof could hold them, as on a busy "
			"machine, so short calls are undercounted; --ptrace always "
			"stops them instead");
}

bool hold_sample_with_registers(struct hold_source *holds, struct thread *thread,
				const struct schedstat *now)
{
	struct sampler *sampler = holds->source.sampler;
	struct thread_history *history = sampler_history(sampler, thread);
	if (!is_snapshot(sampler) &&
	    (history_is_queued(history, now) || history_skips_tick(history, &holds->random)))
		return true;
	struct perf_ring *ring =
		rings_open(holds->rings, thread, PERF_ONE_SHOT, hold_stack_bytes(holds, thread));
	if (!ring)
		return false;
	struct hold hold = plan_hold(holds, thread, now);
	hold.ring = ring;
	if (hold.cpu < 0 || now->timeslices == 0)
		return note_failure(&hold, false);
	bool is_beside = hold.cpu == kernel_getcpu();
	if (is_beside && !sampler_may_sample_beside(sampler, thread)) {
		history_note_queued(history, now);
		return true;
	}
	perf_ring_discard(ring);
	if (!post(holds, &hold))
		return note_failure(&hold, true);

	/* A thread without a CPU is not waited for, unless sprof itself has taken that. */
	bool has_cpu = perf_ring_arm(ring, 0);
	bool is_prompt = has_cpu && ring->settings.contents.sees_kernel;
	bool has_run = await(holds, is_prompt		   ? TIMEOUT_NSEC
				    : has_cpu || is_beside ? SHOT_TIMEOUT_NSEC
							   : 0);
	perf_ring_disarm(ring);
	if (perf_ring_shot_was_unseen(ring))
		return sample_unseen(holds, thread, now);
	if (!has_run && !has_cpu && !perf_ring_has_sample(ring)) {
		history_note_queued(history, now);
		return true;
	}
	note_timeliness(holds, &hold);
	if (!hold.is_proven)
		return note_failure(&hold, false);

	count_hold(holds, &hold);
	history_note_user_time(history);
	history_note_runtime_frames(history, hold.capture.runtime.result != COPY_NO_FRAMES);
	observe(&hold, true);
	return true;
}

enum probe_result hold_probe(struct hold_source *holds, struct thread *thread,
			     struct perf_ring *ring)
{
	struct sampler *sampler = holds->source.sampler;
	struct schedstat now;
	if (!sampler_read_schedstat(sampler, thread, &now))
		return PROBE_FAILED;
	struct hold hold = plan_hold(holds, thread, &now);
	hold.ring = ring;
	perf_ring_discard(ring);
	if (hold.cpu < 0 || now.timeslices == 0 || !post(holds, &hold))
		return PROBE_FAILED;
	bool may_run = perf_ring_arm(ring, 0) || hold.cpu == kernel_getcpu();
	await(holds, may_run ? SHOT_TIMEOUT_NSEC : 0);
	perf_ring_disarm(ring);
	if (!hold.is_proven)
		return perf_ring_has_sample(ring) ? PROBE_FAILED : PROBE_NO_CPU;
	count_hold(holds, &hold);
	return sampler_confirm(sampler, thread) && build_stack(&hold) ? PROBE_TAKEN : PROBE_FAILED;
}

static void init(struct source *source)
{
	struct hold_source *holds = (struct hold_source *)source;
	holds->rings = rings_source_of(source->sampler);
	holds->random = kernel_random();
}

static void deinit(struct source *source)
{
	holder_destroy(((struct hold_source *)source)->holder);
}

const struct source_ops hold_source = {
	.size = sizeof(struct hold_source),
	.init = init,
	.deinit = deinit,
};
