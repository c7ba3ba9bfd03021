/* Follows resident memory, and attributes its growth to the stacks that took the page faults. */
#include "base/clock.h"
#include "record/source/resident_charges.h"
#include "record/source/resident_reader.h"
#include "target/kernel.h"

/* To save a wake-up, memory is read at a tick if one comes between these two times. */
#define SOONEST_READ_NSEC (5 * NSEC_PER_MSEC)
#define LATEST_READ_NSEC (RESIDENT_INTERVAL_USEC * NSEC_PER_USEC - NSEC_PER_MSEC)
/* A steep rise without samples is cut into parts, so that little can go to the code after it. */
#define FINEST_READ_NSEC (2 * NSEC_PER_MSEC)
enum { STEEP_RISE_PARTS = 16 };

struct resident_source {
	struct source source;
	struct process_part part;
	struct fault_samples samples;
	struct fault_context faults;
	int64_t read_nsec;
	int64_t wanted_nsec; /* when a process needs the next reading */
	int64_t steep_nsec;  /* how long memory has been rising steeply */
};

struct resident_state {
	bool is_tracked;
	struct resident_reader reader;
	struct resident_charges charges; /* from the first level on */
	struct memory_level level;	 /* as last written; all zeros before that */
};

static struct resident_state *track(struct resident_source *resident, struct process *process)
{
	struct resident_state *state = process_part(process, resident->part);
	if (!state->is_tracked) {
		state->is_tracked = true;
		resident_reader_init(&state->reader, process->pid, process->pid,
				     &resident->source.sampler->table.fds);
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

/* Returns the part of the rise that has no samples. What is there at first is not growth. */
static uint64_t read_process(struct resident_source *resident, struct process *process,
			     int64_t ts_usec, bool is_last)
{
	struct resident_state *state = track(resident, process);
	const struct memory_level old = state->level, *new = &state->level;
	bool has_changed =
		read_level(&state->reader, process) && !same_sizes(&old, &state->reader.level);
	if (has_changed)
		write_level(resident, process, state->reader.level, ts_usec);
	if (has_changed || fault_samples_touches(&resident->samples, process)->count > 0)
		fault_samples_prepare(&resident->samples, process);
	if (!old.pid) {
		if (new->pid)
			resident_charges_init(&state->charges, &resident->faults, process, new);
		return 0;
	}
	uint64_t bytes = resident_charges_update(&state->charges, &old, new, ts_usec, is_last);
	int64_t due_nsec = fault_streak_due_nsec(&state->charges.streak);
	if (due_nsec > state->charges.read_nsec)
		resident->wanted_nsec = MIN(resident->wanted_nsec, due_nsec);
	return bytes;
}

static bool needs_reading(struct resident_source *resident, struct process *process)
{
	const struct resident_state *state = track(resident, process);
	return !process->is_idle || !state->level.pid ||
	       resident_pages_are_unsettled(&state->charges.pages) ||
	       fault_samples_touches(&resident->samples, process)->count > 0;
}

static void read_all(struct resident_source *resident, bool is_last)
{
	const struct sampler *sampler = resident->source.sampler;
	fault_samples_read(&resident->samples);
	int64_t now = kernel_now(), ts_usec = sample_buffer_level_time(&sampler->buffer, now);
	uint64_t unsampled_bytes = 0;
	resident->wanted_nsec = INT64_MAX;
	array_for_each (process, &sampler->table.processes)
		if (needs_reading(resident, *process))
			unsampled_bytes += read_process(resident, *process, ts_usec, is_last);
	fault_samples_update(&resident->samples);
	int64_t elapsed = now - resident->read_nsec;
	resident->steep_nsec =
		is_steep(unsampled_bytes, elapsed) ? resident->steep_nsec + elapsed : 0;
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
	if (source->sampler->now_nsec - resident->read_nsec >=
		    period(resident, SOONEST_READ_NSEC) ||
	    source->sampler->now_nsec >= resident->wanted_nsec ||
	    fault_samples_are_urgent(&resident->samples))
		read_all(resident, false);
	bool has_ticks = source->sampler->config.tick_scope != TICK_NOTHING;
	source->due_nsec = resident->read_nsec +
			   (has_ticks ? LATEST_READ_NSEC : period(resident, LATEST_READ_NSEC));
	source->due_nsec = MIN(source->due_nsec, resident->wanted_nsec);
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	work(source);
}

static void saw_running(struct source *source, struct thread *thread, const struct raw_stack *stack)
{
	struct resident_state *state = track((struct resident_source *)source, thread->process);
	if (state->level.pid)
		faulting_threads_saw_running(&state->charges.threads, thread, stack);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct resident_source *resident = (struct resident_source *)source;
	struct resident_state *state = process_part(event->process, resident->part);
	fault_samples_handle_event(&resident->samples, event);
	if (event->kind == THREAD_REMOVED) {
		fault_context_remove_thread(&resident->faults, event->thread);
	} else if (event->kind == PROCESS_ENDED && state->level.pid) {
		write_level(resident, event->process, (struct memory_level){0},
			    sample_buffer_level_time(&source->sampler->buffer, kernel_now()));
	} else if (event->kind == PROCESS_REMOVED && state->is_tracked) {
		if (state->level.pid)
			resident_charges_deinit(&state->charges);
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
	fault_samples_init(&resident->samples, source->sampler);
	fault_context_init(&resident->faults, source->sampler, &resident->samples);
	source->due_nsec = 0;
}

static void deinit(struct source *source)
{
	fault_samples_deinit(&((struct resident_source *)source)->samples);
}

/* sprof may yet wait long for its reader. */
static void finish(struct source *source)
{
	read_all((struct resident_source *)source, true);
	deinit(source);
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
	.finish = finish,
	.deinit = deinit,
};
