#include "record/source/perf.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/perf_ring.h"

#include <string.h>

enum {
	FIRST_STACK_BYTES = 16 * 1024,
	SAMPLES_TO_LEARN = 100,
	SPARE_STACK_BYTES = 2048,
	SHORTEST_PERIOD_NSEC = 20000,
	USUAL_LAG_NSEC = 4000000, /* of a running thread's CPU time, as /proc shows it */
	/* A period that is 1/79 off the interval drifts across work that keeps step with it. */
	PERIOD_SKEW = 79,
	/* Unused stacks that are kept: more when paced by CPU time, which comes in bursts. */
	STEADY_BACKLOG = 2,
	BURSTY_BACKLOG = 12,
};

/* A ring is locked memory, so a thread that has waited for this long gives its ring up. */
#define IDLE_EVENT_NSEC (5 * NSEC_PER_SEC)

struct perf_source {
	struct source source;
	struct thread_part part; /* a pointer to a thread_event, or NULL */
	int64_t period_nsec;
};

struct thread_event {
	struct perf_ring ring; /* not mapped if the kernel refused */
	uint32_t stack_bytes;
	uint64_t deepest_bytes; /* that a walk has needed */
	uint64_t execs;
	int64_t covered_cpu_nsec; /* the thread's CPU time that samples account for */
	struct stack_queue queue;
	const struct raw_stack *latest;
};

extern const struct source_ops perf_source;

struct perf_source *perf_source_of(const struct sampler *sampler)
{
	return (struct perf_source *)sampler_source(sampler, &perf_source);
}

static struct thread_event **event_of(const struct perf_source *perf, const struct thread *thread)
{
	return thread_part(thread, perf->part);
}

bool perf_is_open(const struct perf_source *perf, const struct thread *thread)
{
	return *event_of(perf, thread) != NULL;
}

static bool open_ring(struct perf_source *perf, struct thread *thread, uint32_t stack_bytes)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_event *event = *event_of(perf, thread);
	struct perf_ring ring;
	if (!perf_ring_init(&ring, thread->files.tid, perf->period_nsec, stack_bytes)) {
		int failure = errno;
		if (failure != ESRCH && thread_files_read_state(&thread->files) != THREAD_GONE)
			diagnostics_notice(
				&sampler->buffer.diagnostics, "perf_refused",
				"no perf event for thread %d (%s); its running time is counted "
				"without stacks; raise ulimit -l or kernel.perf_event_mlock_kb",
				thread->files.tid, strerror(failure));
		return false;
	}
	perf_ring_deinit(&event->ring);
	event->ring = ring;
	event->stack_bytes = stack_bytes;
	event->covered_cpu_nsec = sampler_account(sampler, thread)->cpu_nsec + USUAL_LAG_NSEC;
	return true;
}

static struct thread_event *open_event(struct perf_source *perf, struct thread *thread)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_event *event = *event_of(perf, thread) = xcalloc(1, sizeof *event);
	event->execs = thread->process->program.execs;
	thread_account_set_queue(sampler_account(sampler, thread), &event->queue);
	bool deep = stack_builder_deepest(&sampler->builder, thread) > FIRST_STACK_BYTES / 2;
	if (!sampler->policy.capabilities.has_perf_events ||
	    !open_ring(perf, thread, deep ? PERF_MOST_STACK_BYTES : FIRST_STACK_BYTES))
		raw_stack_assign(&event->latest, stack_table_marker(&sampler->buffer.stacks,
								    "[no perf event]", true));
	return event;
}

void perf_close(struct perf_source *perf, const struct thread *thread)
{
	AUTO_FREE struct thread_event *event = TAKE(*event_of(perf, thread));
	if (!event)
		return;
	thread_account_set_queue(sampler_account(perf->source.sampler, thread), NULL);
	stack_queue_trim(&event->queue, 0);
	raw_stack_release(event->latest);
	perf_ring_deinit(&event->ring);
}

static void add_stack(struct thread_event *event, const struct raw_stack *stack)
{
	stack_queue_add(&event->queue, stack);
	raw_stack_assign(&event->latest, stack);
}

static void add_kernel_marker(struct sampler *sampler, struct thread_event *event)
{
	add_stack(event, stack_table_marker(&sampler->buffer.stacks, "[in the kernel]", false));
}

/* Returns whether the kernel's copy of the stack was too short. */
static bool add_sample(struct sampler *sampler, struct thread *thread, struct thread_event *event,
		       const struct perf_sample *sample)
{
	if (!sample->registers.known) {
		add_kernel_marker(sampler, event);
		return false;
	}
	if (!sampler_prepare(sampler, thread))
		return false;
	struct capture capture = {
		.thread = thread,
		.time_nsec = sample->time_nsec,
		.registers = sample->registers,
		.stack = {sample->registers.values[REGISTER_SP], sample->stack, sample->stack_size},
	};
	struct built_stack built = stack_build(&sampler->builder, &capture);
	add_stack(event, built.stack);
	event->deepest_bytes = MAX(event->deepest_bytes, built.stack_bytes);
	return built.walk_end == WALK_NEEDS_STACK;
}

/* The copy costs the thread time. It shrinks once, to fit; after a cut it stays large. */
static void fit_copy(struct perf_source *perf, struct thread *thread, bool was_cut)
{
	struct thread_event *event = *event_of(perf, thread);
	uint64_t enough = roundup(event->deepest_bytes + SPARE_STACK_BYTES, sizeof(uint64_t));
	uint32_t wanted = event->stack_bytes;
	if (was_cut)
		wanted = PERF_MOST_STACK_BYTES;
	else if (wanted == FIRST_STACK_BYTES && event->queue.added >= SAMPLES_TO_LEARN &&
		 enough <= FIRST_STACK_BYTES / 2)
		wanted = (uint32_t)enough;
	/* If no new ring can be had, the old one stays. */
	if (wanted != event->stack_bytes)
		open_ring(perf, thread, wanted);
	event->stack_bytes = wanted;
}

static void drain(struct perf_source *perf, struct thread *thread)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_event *event = *event_of(perf, thread);
	struct perf_sample sample;
	uint64_t cut = 0;
	while (perf_ring_next(&event->ring, &sample)) {
		/* The event follows its thread through an exec, in which the id may change. */
		if (sample.tid == thread->files.tid)
			cut += add_sample(sampler, thread, event, &sample);
		event->covered_cpu_nsec += perf->period_nsec;
	}
	uint64_t lost = perf_ring_take_lost(&event->ring);
	event->covered_cpu_nsec += (int64_t)lost * perf->period_nsec;
	sampler_count(sampler, STAT_PERF_LOST, lost);
	sampler_count(sampler, STAT_PERF_STACKS_CUT, cut);

	/* An unprivileged user gets no samples of time in the kernel, but the CPU time shows it. */
	int64_t cpu_nsec = sampler_account(sampler, thread)->cpu_nsec;
	while (!event->ring.sees_kernel &&
	       cpu_nsec - event->covered_cpu_nsec >= 2 * perf->period_nsec) {
		add_kernel_marker(sampler, event);
		event->covered_cpu_nsec += perf->period_nsec;
	}
	fit_copy(perf, thread, cut > 0);
}

const struct raw_stack *perf_update(struct perf_source *perf, struct thread *thread)
{
	struct sampler *sampler = perf->source.sampler;
	struct thread_event *event = *event_of(perf, thread);
	sampler_confirm(sampler, thread);
	if (!event || event->execs != thread->process->program.execs) {
		perf_close(perf, thread);
		event = open_event(perf, thread);
	}

	bool steady = event->ring.sees_kernel && sampler->config.weighting == WEIGH_ELAPSED_TIME;
	stack_queue_trim(&event->queue, steady ? STEADY_BACKLOG : BURSTY_BACKLOG);
	if (event->ring.map)
		drain(perf, thread);
	return event->latest;
}

static void init(struct source *source)
{
	struct perf_source *perf = (struct perf_source *)source;
	struct sampler *sampler = source->sampler;
	int64_t period_nsec = MAX(sampler->config.interval_nsec, SHORTEST_PERIOD_NSEC);
	perf->period_nsec = period_nsec + period_nsec / PERIOD_SKEW;
	perf->part = process_table_add_thread_part(&sampler->table, sizeof(struct thread_event *));
}

static void close_idle_events(struct source *source, struct process *process)
{
	const struct time_accounting *time = &source->sampler->time;
	array_for_each (thread, &process->active) {
		int64_t changed_slot = sampler_account(source->sampler, *thread)->changed_slot;
		if ((time->slot - changed_slot) * time->interval_nsec > IDLE_EVENT_NSEC)
			perf_close((struct perf_source *)source, *thread);
	}
}

static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == THREAD_REMOVED)
		perf_close((struct perf_source *)source, event->thread);
}

const struct source_ops perf_source = {
	.size = sizeof(struct perf_source),
	.init = init,
	.refresh = close_idle_events,
	.handle_event = handle_event,
};
