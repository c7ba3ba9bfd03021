#include "record/writer/buffer.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <string.h>

/* About 20 MB: what timed samples may take while the reader is stalled. */
enum { MOST_TIMED_SAMPLES = 1 << 19 };
/* Beyond those of the window, so that a sweep keeps up but delays ticks by only milliseconds. */
enum { MOST_SWEPT_FRAMES = 1 << 18 };
/* How far back a charge of resident memory looks for its like, to be added to that. */
enum { JOINED_ITEMS = 16 };

void sample_buffer_init(struct sample_buffer *buffer, int64_t interval_usec, bool keep_times)
{
	*buffer = (struct sample_buffer){
		.batch = batch_create(), .interval_usec = interval_usec, .keeps_times = keep_times};
	buffer->stacks.allowance = &buffer->allowance;
}

void sample_buffer_deinit(struct sample_buffer *buffer)
{
	batch_destroy(buffer->batch);
	stack_table_deinit(&buffer->stacks);
	diagnostics_deinit(&buffer->diagnostics);
	map_deinit(&buffer->latest_timed);
}

void sample_buffer_start(struct sample_buffer *buffer, int64_t nsec, int64_t unix_nsec)
{
	buffer->run_start_nsec = nsec;
	buffer->run_start_unix_usec = unix_nsec / NSEC_PER_USEC;
}

static int64_t run_time(const struct sample_buffer *buffer, int64_t nsec)
{
	return MAX(nsec - buffer->run_start_nsec, 0) / NSEC_PER_USEC;
}

/* A time in the run that is not before the open window. */
static int64_t window_time(const struct sample_buffer *buffer, int64_t nsec)
{
	return MAX(run_time(buffer, nsec), buffer->batch->start_usec);
}

void sample_buffer_define_thread(struct sample_buffer *buffer, struct thread_key thread,
				 const char *name)
{
	array_push(&buffer->batch->threads, (struct thread_definition){thread, xstrdup(name)});
}

void sample_buffer_define_process(struct sample_buffer *buffer, const struct run_process *process)
{
	array_push(&buffer->batch->processes, run_process_copy(process));
}

static void add_timed(struct sample_buffer *buffer, const struct raw_timed_sample *sample)
{
	struct batch *batch = buffer->batch;
	uint64_t thread =
		(uint64_t)sample->activity.thread.pid << 32 | (uint32_t)sample->activity.thread.tid;
	size_t latest = (size_t)map_get(&buffer->latest_timed, thread);
	if (latest) {
		struct raw_timed_sample *last = &batch->timed.items[latest - 1];
		int64_t next_usec = last->ts_usec + (int64_t)last->count * buffer->interval_usec;
		if (next_usec == sample->ts_usec &&
		    memcmp(&last->activity, &sample->activity, sizeof last->activity) == 0) {
			last->count += sample->count;
			return;
		}
	}
	if (batch->timed.count >= MOST_TIMED_SAMPLES) {
		diagnostics_count(&buffer->diagnostics, STAT_RAW_DROPPED, sample->count);
		return;
	}
	allowance_spend(&buffer->allowance, WORK_OF_AN_ITEM);
	array_push(&batch->timed, *sample);
	map_put(&buffer->latest_timed, thread, (void *)batch->timed.count);
}

static void add_count(struct sample_buffer *buffer, struct table *counts, const void *key,
		      size_t size, uint64_t count)
{
	uint64_t *total = table_at(counts, key, size);
	if (*total == 0)
		allowance_spend(&buffer->allowance, WORK_OF_AN_ITEM);
	*total += count;
}

void sample_buffer_add_samples(struct sample_buffer *buffer, const struct raw_activity *activity,
			       int64_t nsec, uint64_t count)
{
	add_count(buffer, &buffer->batch->counts, activity, sizeof *activity, count);
	buffer->samples += count;
	if (activity->stack->truncated)
		diagnostics_count(&buffer->diagnostics, STAT_STACKS_TRUNCATED, count);
	if (buffer->keeps_times)
		add_timed(buffer,
			  &(struct raw_timed_sample){run_time(buffer, nsec), *activity, count});
}

int64_t sample_buffer_level_time(const struct sample_buffer *buffer, int64_t nsec)
{
	size_t count = buffer->batch->levels.count;
	return MAX(window_time(buffer, nsec),
		   count ? buffer->batch->levels.items[count - 1].ts_usec + 1 : 0);
}

void sample_buffer_add_level(struct sample_buffer *buffer, struct memory_level level)
{
	array_push(&buffer->batch->levels, level);
}

static bool have_same_origin(const struct raw_charge *a, const struct raw_charge *b)
{
	return a->stack == b->stack && a->thread.tid == b->thread.tid &&
	       a->thread.pid == b->thread.pid && a->estimated == b->estimated;
}

void sample_buffer_add_growth(struct sample_buffer *buffer, struct raw_growth growth)
{
	struct batch *batch = buffer->batch;
	for (size_t i = batch->growth.count; i-- > 0 && batch->growth.count - i <= JOINED_ITEMS;) {
		struct raw_growth *earlier = &batch->growth.items[i];
		if (earlier->ts_usec == growth.ts_usec &&
		    have_same_origin(&earlier->charge, &growth.charge)) {
			earlier->charge.bytes += growth.charge.bytes;
			return;
		}
	}
	if (growth.charge.bytes > 0)
		array_push(&batch->growth, growth);
}

void sample_buffer_add_page_change(struct sample_buffer *buffer, struct raw_page_change change)
{
	struct batch *batch = buffer->batch;
	for (size_t i = batch->pages.count; i-- > 0 && batch->pages.count - i <= JOINED_ITEMS;) {
		struct raw_page_change *earlier = &batch->pages.items[i];
		if (earlier->ts_usec == change.ts_usec && earlier->released == change.released &&
		    earlier->age_usec == change.age_usec &&
		    have_same_origin(&earlier->charge, &change.charge)) {
			earlier->charge.bytes += change.charge.bytes;
			return;
		}
	}
	if (change.charge.bytes > 0)
		array_push(&batch->pages, change);
}

void sample_buffer_add_heap_event(struct sample_buffer *buffer, int64_t nsec,
				  struct raw_heap_event event)
{
	/* An allocation pays for its free, so that many frees at once cause no thinning. */
	if (!event.is_free && !event.carried)
		allowance_spend(&buffer->allowance, UINT64_C(2) * WORK_OF_AN_ITEM);
	event.ts_usec = window_time(buffer, nsec);
	array_push(&buffer->batch->heap, event);
}

void sample_buffer_add_holding(struct sample_buffer *buffer, const struct raw_holding *holding,
			       uint64_t count)
{
	add_count(buffer, &buffer->batch->holders, holding, sizeof *holding, count);
}

void sample_buffer_add_task_samples(struct sample_buffer *buffer,
				    const struct raw_activity *activity, uint64_t count)
{
	add_count(buffer, &buffer->batch->tasks, activity, sizeof *activity, count);
}

void sample_buffer_add_loop_block(struct sample_buffer *buffer, int64_t start_nsec,
				  int64_t end_nsec, struct raw_activity activity)
{
	int64_t start_usec = run_time(buffer, start_nsec);
	array_push(&buffer->batch->loop_blocks,
		   (struct raw_loop_block){start_usec, run_time(buffer, end_nsec) - start_usec,
					   activity});
}

void sample_buffer_add_listed_task(struct sample_buffer *buffer, struct raw_listed_task task)
{
	array_push(&buffer->batch->task_list, task);
}

void sample_buffer_add_gil_holder(struct sample_buffer *buffer, struct thread_key thread)
{
	array_push(&buffer->batch->gil_holders, thread);
}

void sample_buffer_add_lock_wait(struct sample_buffer *buffer, struct raw_lock_wait wait)
{
	array_push(&buffer->batch->locks, wait);
}

static struct batch *close_batch(struct sample_buffer *buffer, struct batch *batch,
				 enum batch_kind kind)
{
	batch->kind = kind;
	batch->run_start_unix_usec = buffer->run_start_unix_usec;
	batch->new_frames = stack_table_take_new_frames(&buffer->stacks);
	batch->notices = diagnostics_take_notices(&buffer->diagnostics);
	return batch;
}

struct batch *sample_buffer_cut_preview(struct sample_buffer *buffer)
{
	if (buffer->stacks.new_frames.count + buffer->diagnostics.notices.count == 0)
		return NULL;
	return close_batch(buffer, batch_create(), BATCH_PREVIEW);
}

static void count_shed_stacks(struct sample_buffer *buffer)
{
	if (buffer->stacks.stacks_shed == 0)
		return;
	diagnostics_count(&buffer->diagnostics, STAT_STACKS_SHED, buffer->stacks.stacks_shed);
	buffer->stacks.stacks_shed = 0;
	diagnostics_notice(
		&buffer->diagnostics, "stacks_shed",
		"deep stacks came faster than they could be written, so some keep only "
		"their innermost %d frames; a longer --interval or --heap-interval, or a "
		"faster reader, keeps more whole",
		SHED_STACK_DEPTH);
}

struct batch *sample_buffer_cut_window(struct sample_buffer *buffer, int64_t nsec)
{
	count_shed_stacks(buffer);
	struct batch *batch = close_batch(buffer, buffer->batch, BATCH_WINDOW);
	batch->end_usec = window_time(buffer, nsec);
	batch->stats = buffer->diagnostics.stats;
	batch->frames_in_new_stacks = buffer->stacks.frames_in_new_stacks;
	buffer->stacks.frames_in_new_stacks = 0;

	buffer->batch = batch_create();
	buffer->batch->start_usec = batch->end_usec;
	map_deinit(&buffer->latest_timed);
	return batch;
}

struct batch *sample_buffer_cut_and_sweep(struct sample_buffer *buffer, int64_t nsec)
{
	struct batch *batch = sample_buffer_cut_window(buffer, nsec);
	batch->was_swept = true;
	batch->garbage = stack_table_sweep_retired(&buffer->stacks,
						   batch->frames_in_new_stacks + MOST_SWEPT_FRAMES);
	return batch;
}

struct batch *sample_buffer_cut_run(struct sample_buffer *buffer, int64_t nsec,
				    struct run_ending ending)
{
	struct batch *batch = sample_buffer_cut_window(buffer, nsec);
	batch->kind = BATCH_LAST_WINDOW;
	batch->was_swept = true;
	batch->garbage = stack_table_sweep(&buffer->stacks);
	batch->ending = ending;
	batch->ending.duration_usec = batch->end_usec;

	/* Readers join runs by this sum, so the wall clock is not read again. */
	buffer->run_start_nsec += batch->end_usec * NSEC_PER_USEC;
	buffer->run_start_unix_usec += batch->end_usec;
	buffer->batch->start_usec = 0;
	diagnostics_reset_stats(&buffer->diagnostics);
	return batch;
}
