#include "record/source/fault_holds.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/merge.h"
#include "target/kernel.h"
#include "target/ring_watcher.h"

#include <pthread.h>

/* After this long, a thread in a loop could have come to an equal stack in another call. */
#define LATEST_HOLD_NSEC (2 * NSEC_PER_MSEC)
/* How long the sampler gives a watcher to finish with a sample. */
#define USUAL_HOLD_NSEC (150 * NSEC_PER_USEC)

enum {
	/* A sample ends at the first page that is not mapped, as the faulting one may be. */
	LEAST_STACK_BYTES = 256,
	MOST_RESULTS = 4096,
	FILES_OF_A_THREAD = 2,
};

struct held_process {
	pthread_mutex_t lock; /* for all the rest */
	struct runtime_set *runtimes;
	uint64_t execs;
	struct frame_list frames;
	struct diagnostics diagnostics;
	int64_t held_nsec;
};

struct held_frames {
	pid_t tid;
	int64_t sample_nsec;
	struct frame_list frames; /* it owns their names */
};

struct cpu_watch {
	struct fault_holds *holds;
	struct ring_watcher *watcher; /* NULL if sprof may not run there */
	int cpu;
	struct fault_cursor cursor;
	struct fd_budget fds;
	struct thread_files files; /* of the latest thread */
};

struct fault_holds {
	struct sampler *sampler;
	const struct fault_rings *rings;
	ARRAY(struct cpu_watch) watches;
	struct held_frames taken;

	pthread_mutex_t lock; /* for these two. Only the sampling thread changes the first. */
	struct map by_pid;
	ARRAY(struct held_frames) results;
};

static struct frame_list copy_frames(const struct frame_list *frames)
{
	struct frame_list copy = {.truncated = frames->truncated};
	array_for_each (original, &frames->frames) {
		struct stack_frame frame = *original;
		frame.function = xstrdup(frame.function);
		frame.path = xstrdup(frame.path);
		frame.memo = NULL;
		array_push(&copy.frames, frame);
	}
	return copy;
}

static void free_frames(struct frame_list *frames)
{
	array_for_each (frame, &frames->frames) {
		free((char *)frame->function);
		free((char *)frame->path);
	}
	array_deinit(&frames->frames);
}

/* Returns whether `process->frames` are those of the sample. */
static bool hold(struct cpu_watch *watch, struct held_process *process,
		 const struct perf_sample *sample)
{
	struct thread_files *files = &watch->files;
	if (files->tid != sample->tid) {
		thread_files_deinit(files);
		thread_files_init(files, sample->pid, sample->tid, &watch->fds);
	}
	struct schedstat before, after;
	if (!thread_files_read_schedstat(files, &before) || before.timeslices == 0 ||
	    thread_files_read_stat(files).cpu != watch->cpu || kernel_getcpu() != watch->cpu ||
	    !perf_sample_is_still_live(sample))
		return false;
	struct runtime_copy copy = runtime_set_copy(process->runtimes, sample->tid, true);
	const struct memory_range *top = &sample->stack[0];
	runtime_take_registers(&copy, &sample->registers,
			       &(struct stack_copy){top->address, top->buffer, top->size});
	return copy.result == COPY_TAKEN && thread_files_read_schedstat(files, &after) &&
	       after.timeslices == before.timeslices &&
	       runtime_decode(&copy, NULL, &process->frames) &&
	       !frames_reach_below(&process->frames, sample->registers.values[REGISTER_SP]);
}

/* A watcher that slept for the process would let the thread run on. */
static struct held_process *lock_process(struct fault_holds *holds, pid_t pid)
{
	pthread_mutex_lock(&holds->lock);
	struct held_process *process = map_get(&holds->by_pid, (uint64_t)pid);
	if (process && pthread_mutex_trylock(&process->lock) != 0)
		process = NULL;
	pthread_mutex_unlock(&holds->lock);
	return process;
}

static void add_result(struct fault_holds *holds, struct held_frames result)
{
	pthread_mutex_lock(&holds->lock);
	if (holds->results.count < MOST_RESULTS)
		array_push(&holds->results, result);
	else
		free_frames(&result.frames);
	pthread_mutex_unlock(&holds->lock);
}

static void hold_latest_fault(void *context)
{
	struct cpu_watch *watch = context;
	struct perf_sample sample;
	int64_t start_nsec = kernel_now();
	if (!fault_rings_peek(watch->holds->rings, &watch->cursor, &sample) ||
	    start_nsec - sample.time_nsec > LATEST_HOLD_NSEC ||
	    perf_sample_stack_bytes(&sample) < LEAST_STACK_BYTES)
		return;
	struct held_process *process = lock_process(watch->holds, sample.pid);
	if (!process)
		return;
	struct held_frames result = {sample.tid, .sample_nsec = sample.time_nsec};
	bool is_proven = hold(watch, process, &sample);
	if (is_proven)
		result.frames = copy_frames(&process->frames);
	diagnostics_count(&process->diagnostics, STAT_HOLDS, is_proven);
	process->held_nsec += kernel_now() - start_nsec;
	pthread_mutex_unlock(&process->lock);
	if (is_proven)
		add_result(watch->holds, result);
}

struct fault_holds *fault_holds_create(struct sampler *sampler, const struct fault_rings *rings)
{
	struct fault_holds *holds = xcalloc(1, sizeof *holds);
	holds->sampler = sampler;
	holds->rings = rings;
	pthread_mutex_init(&holds->lock, NULL);
	return holds;
}

static long descriptors_of(const struct fault_holds *holds)
{
	return (long)holds->watches.count * (FILES_OF_A_THREAD + 1);
}

static void start_watchers(struct fault_holds *holds)
{
	const cpu_ring_list *rings = holds->rings->rings;
	array_extend(&holds->watches, fault_rings_cpu_count(holds->rings));
	holds->sampler->table.fds.left -= descriptors_of(holds);
	for (size_t i = 0; i < holds->watches.count; i++) {
		struct cpu_watch *watch = &holds->watches.items[i];
		const int fds[] = {rings[MAIN_RING].items[i].fd, rings[BACKUP_RING].items[i].fd};
		*watch = (struct cpu_watch){holds, .cpu = rings[MAIN_RING].items[i].cpu,
					    .cursor.cpu_index = i, .fds.left = FILES_OF_A_THREAD};
		thread_files_init(&watch->files, 0, 0, &watch->fds);
		watch->watcher = ring_watcher_create(watch->cpu, fds, COUNT_OF(fds),
						     hold_latest_fault, watch);
	}
}

static struct held_process *add_process(struct fault_holds *holds, const struct process *process)
{
	struct held_process *held = xcalloc(1, sizeof *held);
	pthread_mutex_init(&held->lock, NULL);
	held->execs = process->program.execs;
	enum frame_kind kind = holds->sampler->config.frame_kind;
	held->runtimes = runtime_set_create(
		(struct runtime_options){.pid = process->pid,
					 .only_language = frame_kind_language(kind),
					 .mixed = kind == FRAMES_MIXED,
					 .diagnostics = &held->diagnostics});
	pthread_mutex_lock(&holds->lock);
	map_put(&holds->by_pid, (uint64_t)process->pid, held);
	pthread_mutex_unlock(&holds->lock);
	return held;
}

/* The notices repeat those of the sampler's own runtimes. */
static void take_counts(struct fault_holds *holds, struct held_process *held)
{
	for (int kind = 0; kind < STAT_COUNT; kind++)
		sampler_count(holds->sampler, kind, held->diagnostics.stats.totals[kind]);
	diagnostics_reset_stats(&held->diagnostics);
	sample_buffer_count_usec(&holds->sampler->buffer, STAT_HOLD_USEC, &held->held_nsec);
}

static void destroy_process(struct fault_holds *holds, struct held_process *held)
{
	/* No watcher can find it any more, but one may still be using it. */
	pthread_mutex_lock(&held->lock);
	pthread_mutex_unlock(&held->lock);
	take_counts(holds, held);
	runtime_set_destroy(held->runtimes);
	array_deinit(&held->frames.frames);
	diagnostics_deinit(&held->diagnostics);
	pthread_mutex_destroy(&held->lock);
	free(held);
}

void fault_holds_remove(struct fault_holds *holds, const struct process *process)
{
	if (!map_get(&holds->by_pid, (uint64_t)process->pid))
		return;
	pthread_mutex_lock(&holds->lock);
	struct held_process *held = map_remove(&holds->by_pid, (uint64_t)process->pid);
	pthread_mutex_unlock(&holds->lock);
	destroy_process(holds, held);
}

void fault_holds_update(struct fault_holds *holds, const struct thread *any_thread)
{
	const struct process *process = any_thread->process;
	struct held_process *held = map_get(&holds->by_pid, (uint64_t)process->pid);
	if (!held || held->execs != process->program.execs) {
		fault_holds_remove(holds, process);
		held = add_process(holds, process);
	}
	if (pthread_mutex_trylock(&held->lock) == 0) {
		runtime_set_update(held->runtimes, process->program.space, any_thread->files.tid);
		take_counts(holds, held);
		pthread_mutex_unlock(&held->lock);
	}
	if (holds->watches.count == 0)
		start_watchers(holds);
}

static bool take_result(struct fault_holds *holds, const struct perf_sample *sample)
{
	bool is_found = false;
	pthread_mutex_lock(&holds->lock);
	for (size_t i = 0; i < holds->results.count && !is_found; i++) {
		const struct held_frames *result = &holds->results.items[i];
		is_found = result->tid == sample->tid && result->sample_nsec == sample->time_nsec;
		if (is_found) {
			holds->taken = *result;
			array_swap_remove(&holds->results, i);
		}
	}
	pthread_mutex_unlock(&holds->lock);
	return is_found;
}

const struct frame_list *fault_holds_take(struct fault_holds *holds,
					  const struct perf_sample *sample)
{
	free_frames(&holds->taken.frames);
	if (!map_get(&holds->by_pid, (uint64_t)sample->pid))
		return NULL;
	bool is_found = take_result(holds, sample);
	if (!is_found && kernel_now() < sample->time_nsec + USUAL_HOLD_NSEC) {
		kernel_sleep_until(sample->time_nsec + USUAL_HOLD_NSEC);
		is_found = take_result(holds, sample);
	}
	return is_found ? &holds->taken.frames : NULL;
}

void fault_holds_flush(struct fault_holds *holds, int64_t began_nsec)
{
	pthread_mutex_lock(&holds->lock);
	for (size_t i = holds->results.count; i-- > 0;) {
		if (holds->results.items[i].sample_nsec < began_nsec) {
			free_frames(&holds->results.items[i].frames);
			array_swap_remove(&holds->results, i);
		}
	}
	pthread_mutex_unlock(&holds->lock);
}

void fault_holds_destroy(struct fault_holds *holds)
{
	if (!holds)
		return;
	array_for_each (watch, &holds->watches) {
		ring_watcher_destroy(watch->watcher);
		thread_files_deinit(&watch->files);
	}
	holds->sampler->table.fds.left += descriptors_of(holds);
	map_for_each (slot, &holds->by_pid)
		destroy_process(holds, slot->value);
	fault_holds_flush(holds, INT64_MAX);
	free_frames(&holds->taken.frames);
	map_deinit(&holds->by_pid);
	array_deinit(&holds->results);
	array_deinit(&holds->watches);
	pthread_mutex_destroy(&holds->lock);
	free(holds);
}
