/* Follows resident memory, and attributes its growth to the stacks that took the page faults. */
#include "base/clock.h"
#include "record/source/faulting_threads.h"
#include "record/source/resident_reader.h"
#include "target/kernel.h"

#include <unistd.h>

/* To save a wake-up, memory is read at a tick if one comes between these two times. */
#define SOONEST_READ_NSEC (5 * NSEC_PER_MSEC)
#define LATEST_READ_NSEC (RESIDENT_INTERVAL_USEC * NSEC_PER_USEC - NSEC_PER_MSEC)
/* A steep rise is cut into parts, so that little of it can be attributed to the code after it. */
#define FINEST_READ_NSEC (2 * NSEC_PER_MSEC)
enum { STEEP_BYTES_PER_MSEC = 128 * 1024, STEEP_RISE_PARTS = 16 };

struct resident_source {
	struct source source;
	struct process_part part;
	struct fault_context faults;
	int64_t read_nsec;
	int64_t steep_nsec; /* how long memory has been rising steeply */
};

struct resident_state {
	bool is_tracked;
	struct resident_reader reader;
	struct faulting_threads threads;
	struct memory_level level; /* as last written; all zeros before that */
};

static struct resident_state *track(struct resident_source *resident, struct process *process)
{
	struct resident_state *state = process_part(process, resident->part);
	if (!state->is_tracked) {
		state->is_tracked = true;
		resident_reader_init(&state->reader, process->pid, process->pid,
				     &resident->source.sampler->table.fds);
		faulting_threads_init(&state->threads, &resident->faults, process);
	}
	return state;
}

static bool read_level(struct resident_reader *reader, const struct process *process)
{
	for (size_t i = 0; !resident_reader_read(reader); i++) {
		if (i == process_thread_count(process))
			return false;
		const struct thread_files *files = &process_thread(process, i)->files;
		resident_reader_deinit(reader);
		resident_reader_init(reader, files->pid, files->tid, files->budget);
	}
	return true;
}

static bool same_sizes(const struct memory_level *a, const struct memory_level *b)
{
	return a->anonymous_bytes == b->anonymous_bytes && a->file_bytes == b->file_bytes &&
	       a->shared_bytes == b->shared_bytes;
}

static void write_level(struct resident_source *resident, const struct process *process,
			struct memory_level level, int64_t ts_usec)
{
	struct resident_state *state = process_part(process, resident->part);
	level.ts_usec = ts_usec;
	level.pid = process->pid;
	state->level = level;
	sample_buffer_add_level(&resident->source.sampler->buffer, level);
}

static uint64_t total_of(const struct memory_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

static uint64_t increase(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

/* Returns the rise. What a process holds when it is first read is not growth. */
static uint64_t read_process(struct resident_source *resident, struct process *process,
			     int64_t ts_usec)
{
	struct resident_state *state = track(resident, process);
	const struct memory_level old = state->level, *new = &state->level;
	if (read_level(&state->reader, process) && !same_sizes(&old, &state->reader.level))
		write_level(resident, process, state->reader.level, ts_usec);
	struct resident_rise rise = {
		.bytes = old.pid ? increase(total_of(&old), total_of(new)) : 0,
		.anonymous_bytes = increase(old.anonymous_bytes, new->anonymous_bytes),
		.page_bytes = (uint64_t)getpagesize(),
		.huge_page_bytes = huge_page_bytes(),
	};
	faulting_threads_attribute(&state->threads, &rise, ts_usec);
	return rise.bytes;
}

static void read_all(struct source *source)
{
	struct resident_source *resident = (struct resident_source *)source;
	const struct sampler *sampler = source->sampler;
	int64_t now = kernel_now(), ts_usec = sample_buffer_level_time(&sampler->buffer, now);
	uint64_t rise = 0;
	array_for_each (process, &sampler->table.processes)
		if (!(*process)->is_idle || !track(resident, *process)->level.pid)
			rise += read_process(resident, *process, ts_usec);
	int64_t elapsed = now - resident->read_nsec;
	bool is_steep = rise > (uint64_t)(elapsed / NSEC_PER_MSEC) * STEEP_BYTES_PER_MSEC;
	resident->steep_nsec = is_steep ? resident->steep_nsec + elapsed : 0;
	resident->read_nsec = now;
}

static int64_t period(const struct resident_source *resident, int64_t usual_nsec)
{
	int64_t part = MAX(resident->steep_nsec / STEEP_RISE_PARTS, FINEST_READ_NSEC);
	return resident->steep_nsec ? MIN(part, usual_nsec) : usual_nsec;
}

static void work(struct source *source)
{
	struct resident_source *resident = (struct resident_source *)source;
	if (source->sampler->now_nsec - resident->read_nsec >= period(resident, SOONEST_READ_NSEC))
		read_all(source);
	bool has_ticks = source->sampler->config.tick_scope != TICK_NOTHING;
	source->due_nsec = resident->read_nsec +
			   (has_ticks ? LATEST_READ_NSEC : period(resident, LATEST_READ_NSEC));
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	work(source);
}

static void saw_running(struct source *source, struct thread *thread, const struct raw_stack *stack)
{
	struct resident_state *state = track((struct resident_source *)source, thread->process);
	faulting_threads_saw_running(&state->threads, thread, stack);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct resident_source *resident = (struct resident_source *)source;
	struct resident_state *state = process_part(event->process, resident->part);
	if (event->kind == THREAD_REMOVED) {
		fault_context_remove_thread(&resident->faults, event->thread);
	} else if (event->kind == PROCESS_ENDED && state->level.pid) {
		write_level(resident, event->process, (struct memory_level){0},
			    sample_buffer_level_time(&source->sampler->buffer, kernel_now()));
	} else if (event->kind == PROCESS_REMOVED && state->is_tracked) {
		faulting_threads_deinit(&state->threads);
		resident_reader_deinit(&state->reader);
	}
}

static void restate(struct source *source)
{
	struct resident_source *resident = (struct resident_source *)source;
	array_for_each (process, &source->sampler->table.processes) {
		const struct resident_state *state = process_part(*process, resident->part);
		if (state->level.pid)
			write_level(resident, *process, state->level, 0);
	}
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tracks_resident_memory;
}

static void init(struct source *source)
{
	struct resident_source *resident = (struct resident_source *)source;
	resident->part = process_table_add_process_part(&source->sampler->table,
							sizeof(struct resident_state));
	fault_context_init(&resident->faults, source->sampler);
	source->due_nsec = 0;
}

const struct source_ops resident_source = {
	.size = sizeof(struct resident_source),
	.is_wanted = is_wanted,
	.init = init,
	.tick = tick,
	.work = work,
	.saw_running = saw_running,
	.handle_event = handle_event,
	.restate = restate,
	.finish = read_all,
};
