#include "record/source/shot_delay.h"

#include "target/kernel.h"

enum {
	LONG_TIMESLICE_NSEC = 200000,
	TINY_TIMESLICE_NSEC = 100000,
	LONGEST_DELAY_NSEC = 4000000,
	LONGEST_SKIP_NSEC = 40000,
	SHOTS_PER_DELAY = 8,
	SLOW_TIMER_NSEC = 10000,
	LATE_INTERRUPT_NSEC = 200000,
	INTERVAL_PER_DELAY = 5,
};

static int64_t mean_timeslice_nsec(const struct schedstat *now)
{
	return now->cpu_nsec / MAX(now->timeslices, 1);
}

/*
 * An interrupt that is a period late, as on a busy hypervisor, passes for time in the kernel.
 * Where no stop can tell them apart, the period is made longer. Memory growth cannot wait for that.
 */
static int64_t least_delay_nsec(const struct sampler *sampler)
{
	const struct sampler_config *config = &sampler->config;
	if (sampler->policy.perf.sees_kernel || config->ptrace != PTRACE_USE_NEVER ||
	    config->tick_scope != TICK_ALL_THREADS || sampler->policy.estimates_growth)
		return 0;
	return MIN(config->interval_nsec / INTERVAL_PER_DELAY, LATE_INTERRUPT_NSEC);
}

/* A waiting shot sets a timer at each switch, and would show mostly that if timers are slow. */
static bool may_wait_through_switches(struct shot_delays *delays)
{
	if (!delays->timer_nsec)
		delays->timer_nsec = kernel_timer_cost_nsec();
	return delays->timer_nsec < SLOW_TIMER_NSEC;
}

/*
 * Where timers are slow, the arming outlasts much of a tiny timeslice, and even the shortest period
 * would end in the switch that follows. A longer period has a purpose, and is kept.
 */
static bool must_fire_at_once(struct shot_delays *delays, const struct perf_ring *ring,
			      const struct schedstat *now)
{
	return ring->settings.period_nsec == PERF_SHORTEST_PERIOD_NSEC &&
	       mean_timeslice_nsec(now) < TINY_TIMESLICE_NSEC && !may_wait_through_switches(delays);
}

/*
 * Arming succeeds more often in some parts of a short timeslice than in others, and its interrupt
 * lets a short deadline pass. So the shot skips a timeslice, or LONGEST_SKIP_NSEC if that is less,
 * and falls anywhere in twice as long again. A new delay costs another interrupt, so each serves
 * for a while.
 */
static int64_t choose_delay(const struct sampler *sampler, struct shot_delays *delays,
			    const struct perf_ring *ring, const struct schedstat *now)
{
	int64_t least_nsec = least_delay_nsec(sampler), timeslice_nsec = mean_timeslice_nsec(now);
	if (timeslice_nsec >= LONG_TIMESLICE_NSEC || !may_wait_through_switches(delays))
		return least_nsec;
	int64_t skip_nsec = MIN(timeslice_nsec, LONGEST_SKIP_NSEC);
	least_nsec += skip_nsec;
	int64_t range_nsec = 2 * skip_nsec + 1, kept_nsec = ring->delay_nsec - least_nsec;
	if (kept_nsec >= 0 && kept_nsec < range_nsec &&
	    random_below(&delays->random, SHOTS_PER_DELAY) > 0)
		return ring->delay_nsec;
	return least_nsec + (int64_t)random_below(&delays->random, (uint64_t)range_nsec);
}

bool shot_delay_arm(const struct sampler *sampler, struct shot_delays *delays,
		    const struct thread *thread, struct perf_ring *ring,
		    const struct schedstat *now)
{
	if (must_fire_at_once(delays, ring, now))
		return perf_ring_arm_at_once(ring, thread->files.tid);
	return perf_ring_arm(ring, choose_delay(sampler, delays, ring, now));
}

bool shot_delay_for_queued(struct sampler *sampler, struct shot_delays *delays,
			   struct thread *thread, struct perf_ring *ring,
			   const struct schedstat *now)
{
	/* One that gave way to sprof is not waking. */
	if (thread_files_read_stat(&thread->files).cpu == kernel_getcpu() &&
	    sampler_may_sample_beside(sampler, thread))
		return true;
	int64_t timeslice_nsec = mean_timeslice_nsec(now);
	if (timeslice_nsec < LONG_TIMESLICE_NSEC)
		return false;
	uint64_t range_nsec = (uint64_t)MIN(2 * timeslice_nsec, LONGEST_DELAY_NSEC);
	perf_ring_delay_shot(ring, least_delay_nsec(sampler) +
					   (int64_t)random_below(&delays->random, range_nsec));
	return true;
}
