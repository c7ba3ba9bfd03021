#include "record/source/rings.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>

enum {
	SHORTEST_PERIOD_NSEC = 20000,
	/* A period that is 1/79 off the interval drifts across work that keeps step with it. */
	PERIOD_SKEW = 79,
	/*
	 * Long beside a sample, so that an ordinary user's count tells one period from two, and so
	 * that kernel frames do not show the interrupt or the switch that sprof itself has caused.
	 */
	LONG_SHOT_NSEC = 100000,
	RESERVED_RING_FDS = 32, /* beyond the budget, which files in /proc may have used up */
};

/* How long a ring may go unused before it gives way to another, and before it is closed anyway. */
#define SPARE_RING_NSEC (20 * NSEC_PER_MSEC)
#define IDLE_RING_NSEC (5 * NSEC_PER_SEC)

struct thread_ring {
	struct perf_ring ring;
	size_t index; /* among the open ones */
	uint64_t execs;
	int64_t used_nsec;
	int failure; /* of the latest attempt to open it */
};

struct rings_source {
	struct source source;
	struct thread_part part;
	ARRAY(const struct thread *) open;
};

extern const struct source_ops rings_source;

struct rings_source *rings_source_of(const struct sampler *sampler)
{
	return (struct rings_source *)sampler_source(sampler, &rings_source);
}

static struct thread_ring *ring_of(const struct rings_source *rings, const struct thread *thread)
{
	return thread_part(thread, rings->part);
}

void rings_close(struct rings_source *rings, const struct thread *thread)
{
	struct thread_ring *own = ring_of(rings, thread);
	if (!own->ring.records.map)
		return;
	thread->files.budget->left += own->ring.fd >= 0;
	perf_ring_deinit(&own->ring);
	ring_of(rings, rings->open.items[rings->open.count - 1])->index = own->index;
	array_swap_remove(&rings->open, own->index);
}

struct perf_ring *rings_find(struct rings_source *rings, const struct thread *thread)
{
	struct thread_ring *own = ring_of(rings, thread);
	/* Samples from before an exec cannot be read with the new mappings. */
	if (own->execs != thread->process->program.execs)
		rings_close(rings, thread);
	own->used_nsec = rings->source.sampler->now_nsec;
	return own->ring.records.map ? &own->ring : NULL;
}

/* Closes the ring that has gone unused for longest, if that is at least so long. */
static bool close_unused(struct rings_source *rings, int64_t unused_nsec)
{
	const struct thread *oldest = NULL;
	int64_t oldest_nsec = rings->source.sampler->now_nsec - unused_nsec;
	array_for_each (thread, &rings->open) {
		if (ring_of(rings, *thread)->used_nsec <= oldest_nsec) {
			oldest = *thread;
			oldest_nsec = ring_of(rings, oldest)->used_nsec;
		}
	}
	if (oldest)
		rings_close(rings, oldest);
	return oldest != NULL;
}

/* A periodic ring is large, and its thread can do with a small one. */
static bool close_periodic(struct rings_source *rings)
{
	array_for_each (thread, &rings->open) {
		const struct perf_ring *ring = &ring_of(rings, *thread)->ring;
		if (ring->settings.timing == PERF_PERIODIC && !perf_ring_has_sample(ring)) {
			rings_close(rings, *thread);
			return true;
		}
	}
	return false;
}

static int64_t period_nsec(const struct sampler *sampler, enum perf_timing timing)
{
	if (timing == PERF_ONE_SHOT)
		return sampler->policy.perf.sees_kernel && !sampler->config.shows_kernel
			       ? PERF_SHORTEST_PERIOD_NSEC
			       : LONG_SHOT_NSEC;
	int64_t nsec = MAX(sampler->config.interval_nsec, SHORTEST_PERIOD_NSEC);
	return nsec + nsec / PERIOD_SKEW;
}

struct perf_settings rings_settings(const struct sampler *sampler, enum perf_timing timing,
				    uint32_t stack_bytes)
{
	return (struct perf_settings){timing,
				      period_nsec(sampler, timing),
				      {stack_bytes, sampler->policy.perf.sees_kernel,
				       .has_kernel_frames = sampler->config.shows_kernel}};
}

/* Returns 0 or an errno. */
static int open_ring(struct rings_source *rings, struct thread *thread,
		     const struct perf_settings *settings)
{
	struct thread_ring *own = ring_of(rings, thread);
	if (!perf_ring_init(&own->ring, thread->files.tid, settings))
		return errno;
	thread->files.budget->left -= own->ring.fd >= 0;
	own->execs = thread->process->program.execs;
	own->index = rings->open.count;
	array_push(&rings->open, thread);
	rings->source.due_nsec = MIN(rings->source.due_nsec, own->used_nsec + IDLE_RING_NSEC);
	return 0;
}

static int open_small_ring(struct rings_source *rings, struct thread *thread,
			   const struct perf_settings *settings)
{
	for (;;) {
		int failure = thread->files.budget->left > -RESERVED_RING_FDS
				      ? open_ring(rings, thread, settings)
				      : EMFILE;
		if (failure == ENOMEM)
			policy_note_locked_memory_shortage(&rings->source.sampler->policy);
		if (failure != ENOMEM && failure != EMFILE)
			return failure;
		if (!close_unused(rings, SPARE_RING_NSEC) &&
		    !(failure == ENOMEM && close_periodic(rings)))
			return failure;
	}
}

struct perf_ring *rings_open(struct rings_source *rings, struct thread *thread,
			     enum perf_timing timing, uint32_t stack_bytes)
{
	struct sampler *sampler = rings->source.sampler;
	struct perf_ring *ring = rings_find(rings, thread);
	if (ring && ring->settings.timing == timing &&
	    ring->settings.contents.stack_bytes == stack_bytes)
		return ring;

	rings_close(rings, thread);
	struct thread_ring *own = ring_of(rings, thread);
	struct perf_settings settings = rings_settings(sampler, timing, stack_bytes);
	own->failure = timing == PERF_ONE_SHOT ? open_small_ring(rings, thread, &settings)
					       : open_ring(rings, thread, &settings);
	if (own->failure == 0)
		return &own->ring;
	if (own->failure == ENOMEM && timing == PERF_PERIODIC)
		policy_note_locked_memory_shortage(&sampler->policy);
	else
		history_note_refused_ring(sampler_history(sampler, thread), sampler->now_nsec);
	return NULL;
}

bool rings_thread_is_exiting(const struct rings_source *rings, const struct thread *thread)
{
	return ring_of(rings, thread)->failure == ESRCH;
}

void rings_explain_lack(const struct rings_source *rings, const struct thread *thread)
{
	struct sampler *sampler = rings->source.sampler;
	int failure = ring_of(rings, thread)->failure;
	const char *remedy = failure == ENOMEM	 ? "raise ulimit -l or kernel.perf_event_mlock_kb"
			     : failure == EMFILE ? "raise ulimit -n"
						 : "run as root";
	if (failure)
		diagnostics_notice(&sampler->buffer.diagnostics, "perf_refused",
				   "no perf event for thread %d (%s); its running time is counted "
				   "without stacks; %s",
				   thread->files.tid, strerror(failure), remedy);
	else if (sampler->config.ptrace == PTRACE_USE_NEVER)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "perf_refused",
			"without stops, running native code is counted without stacks: %s",
			sampler->policy.perf_refusal.message);
}

static void init(struct source *source)
{
	((struct rings_source *)source)->part =
		process_table_add_thread_part(&source->sampler->table, sizeof(struct thread_ring));
}

static void close_idle_rings(struct source *source)
{
	struct rings_source *rings = (struct rings_source *)source;
	int64_t now_nsec = source->sampler->now_nsec;
	for (size_t i = rings->open.count; i-- > 0;)
		if (now_nsec - ring_of(rings, rings->open.items[i])->used_nsec >= IDLE_RING_NSEC)
			rings_close(rings, rings->open.items[i]);
	source->due_nsec = rings->open.count > 0 ? now_nsec + IDLE_RING_NSEC : INT64_MAX;
}

static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == THREAD_REMOVED)
		rings_close((struct rings_source *)source, event->thread);
}

static void deinit(struct source *source)
{
	array_deinit(&((struct rings_source *)source)->open);
}

const struct source_ops rings_source = {
	.size = sizeof(struct rings_source),
	.init = init,
	.work = close_idle_rings,
	.handle_event = handle_event,
	.deinit = deinit,
};
