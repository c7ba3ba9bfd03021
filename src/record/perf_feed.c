#include "record/perf_feed.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "record/program.h"
#include "record/stacks.h"
#include "target/perf_ring.h"

#include <string.h>

enum {
	QUEUE_SIZE = 128,
	FIRST_STACK_BYTES = 16 * 1024,
	SAMPLES_TO_LEARN = 100,
	SPARE_STACK_BYTES = 2048,
	SHORTEST_PERIOD_NSEC = 20000,
	USUAL_LAG_NSEC = 4000000, /* of a running thread's CPU time, as /proc shows it */
	/* A period that is 1/79 off the interval drifts across work that keeps step with it. */
	PERIOD_SKEW = 79,
	/* Unused traces that are kept: more when paced by CPU time, which comes in bursts. */
	STEADY_BACKLOG = 2,
	BURSTY_BACKLOG = 12,
};

struct perf_feed {
	struct perf_ring ring;
	int64_t period_nsec;
	uint32_t stack_bytes;
	uint64_t deepest_bytes; /* that a walk has needed */
	uint64_t execs;
	int64_t covered_cpu_nsec; /* the thread's CPU time that samples account for */

	trace_id queue[QUEUE_SIZE];
	uint64_t taken;
	uint64_t added;
	trace_id latest;
};

static void add(struct perf_feed *feed, trace_id trace)
{
	feed->queue[feed->added++ % QUEUE_SIZE] = feed->latest = trace;
	if (feed->added - feed->taken > QUEUE_SIZE)
		feed->taken++;
}

trace_id perf_feed_take(struct perf_feed *feed)
{
	return feed && feed->taken < feed->added ? feed->queue[feed->taken++ % QUEUE_SIZE] : 0;
}

static bool open_ring(struct sampler *sampler, struct thread *thread, uint32_t stack_bytes)
{
	struct perf_feed *feed = thread->perf;
	struct perf_ring ring;
	if (!perf_ring_init(&ring, thread->task.tid, feed->period_nsec, stack_bytes)) {
		if (errno != ESRCH && task_read_state(&thread->task) != TASK_GONE)
			diagnostics_notice(
				journal_diagnostics(sampler->journal), "perf_refused",
				"no perf event for thread %d (%s); its running time is counted "
				"without stacks; raise ulimit -l or kernel.perf_event_mlock_kb",
				thread->task.tid, strerror(errno));
		return false;
	}
	perf_ring_deinit(&feed->ring);
	feed->ring = ring;
	feed->stack_bytes = stack_bytes;
	feed->covered_cpu_nsec = thread->cpu_nsec + USUAL_LAG_NSEC;
	return true;
}

static void open_feed(struct sampler *sampler, struct thread *thread)
{
	struct perf_feed *feed = thread->perf = xcalloc(1, sizeof *feed);
	int64_t period = MAX(sampler->interval_nsec, SHORTEST_PERIOD_NSEC);
	feed->period_nsec = period + period / PERIOD_SKEW;
	feed->execs = thread->process->execs;
	bool deep = thread->stack_extent > FIRST_STACK_BYTES / 2;
	if (!sampler->perf_allowed ||
	    !open_ring(sampler, thread, deep ? PERF_MOST_STACK_BYTES : FIRST_STACK_BYTES))
		feed->latest = journal_marker_trace(sampler->journal, "[no perf event]", true);
}

void perf_feed_close(struct thread *thread)
{
	if (thread->perf)
		perf_ring_deinit(&thread->perf->ring);
	free(TAKE(thread->perf));
}

static trace_id kernel_trace(struct sampler *sampler)
{
	return journal_marker_trace(sampler->journal, "[in the kernel]", false);
}

/* Returns whether the kernel's copy of the stack was too short. */
static bool add_sample(struct sampler *sampler, struct thread *thread,
		       const struct perf_sample *sample)
{
	if (!sample->registers.known) {
		add(thread->perf, kernel_trace(sampler));
		return false;
	}
	struct stack_copy copy = {sample->registers.values[REGISTER_SP], sample->stack,
				  sample->stack_size};
	struct walk_input input = {
		.registers = sample->registers, .copies = &copy, .copy_count = 1};
	trace_id trace = stacks_from_input(sampler, thread, input, false);
	if (!trace)
		return false;
	add(thread->perf, trace);
	if (sampler->walk.stack_end > copy.address)
		thread->perf->deepest_bytes =
			MAX(thread->perf->deepest_bytes, sampler->walk.stack_end - copy.address);
	return sampler->walk.end == WALK_NEEDS_STACK;
}

/* The copy costs the thread time. It shrinks once, to fit; after a cut it stays large. */
static void fit_copy(struct sampler *sampler, struct thread *thread, bool was_cut)
{
	struct perf_feed *feed = thread->perf;
	uint64_t enough = roundup(feed->deepest_bytes + SPARE_STACK_BYTES, sizeof(uint64_t));
	uint32_t wanted = feed->stack_bytes;
	if (was_cut)
		wanted = PERF_MOST_STACK_BYTES;
	else if (wanted == FIRST_STACK_BYTES && feed->added >= SAMPLES_TO_LEARN &&
		 enough <= FIRST_STACK_BYTES / 2)
		wanted = (uint32_t)enough;
	/* If no new ring can be had, the old one serves on. */
	if (wanted != feed->stack_bytes)
		open_ring(sampler, thread, wanted);
	feed->stack_bytes = wanted;
}

static void drain(struct sampler *sampler, struct thread *thread)
{
	struct perf_feed *feed = thread->perf;
	struct perf_sample sample;
	uint64_t cut = 0;
	while (perf_ring_next(&feed->ring, &sample)) {
		cut += add_sample(sampler, thread, &sample);
		feed->covered_cpu_nsec += feed->period_nsec;
	}
	feed->covered_cpu_nsec += (int64_t)feed->ring.lost * feed->period_nsec;
	journal_add_stat(sampler->journal, STAT_PERF_LOST, feed->ring.lost);
	journal_add_stat(sampler->journal, STAT_PERF_STACKS_CUT, cut);
	feed->ring.lost = 0;

	/* For an unprivileged user the kernel takes no sample in itself; the CPU time shows it. */
	while (!feed->ring.sees_kernel &&
	       thread->cpu_nsec - feed->covered_cpu_nsec >= 2 * feed->period_nsec) {
		add(feed, kernel_trace(sampler));
		feed->covered_cpu_nsec += feed->period_nsec;
	}
	fit_copy(sampler, thread, cut > 0);
}

trace_id perf_feed_update(struct sampler *sampler, struct thread *thread)
{
	program_confirm(sampler, thread);
	if (thread->perf && thread->perf->execs != thread->process->execs)
		perf_feed_close(thread);
	if (!thread->perf)
		open_feed(sampler, thread);

	struct perf_feed *feed = thread->perf;
	bool steady = feed->ring.sees_kernel && sampler->settings->mode == MODE_WALL;
	uint64_t backlog = steady ? STEADY_BACKLOG : BURSTY_BACKLOG;
	if (feed->added - feed->taken > backlog)
		feed->taken = feed->added - backlog;
	if (feed->ring.map)
		drain(sampler, thread);
	return feed->latest;
}

void perf_feed_carry(struct sampler *sampler, struct perf_feed *feed, const struct batch *last)
{
	feed->latest = journal_carry_trace(sampler->journal, last, feed->latest);
	for (uint64_t i = feed->taken; i < feed->added; i++) {
		trace_id *trace = &feed->queue[i % QUEUE_SIZE];
		*trace = journal_carry_trace(sampler->journal, last, *trace);
	}
}
