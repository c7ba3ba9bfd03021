#include "top/recent.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"

#include <pthread.h>
#include <string.h>

/* Shorter windows share a slice, so that there are never many. */
#define SHORTEST_SLICE_USEC (200 * USEC_PER_MSEC)

struct recent_block {
	uint32_t row; /* of live_amounts */
	uint64_t bytes;
};

struct recent {
	struct sink sink;
	struct view view;

	/* The writer thread's own, in the ids of the current run. */
	struct stats stats_so_far;
	struct map blocks; /* by id */
	struct table live_amounts;
	struct table resident; /* uint64_t by pid */

	pthread_mutex_t lock;
	struct run heading;	      /* the mode, interval, pid, command and ending */
	ARRAY(struct slice *) slices; /* oldest first */
	struct slice *live;
	int64_t elapsed_usec;
	uint64_t resident_bytes;
};

static struct recent *as_recent(struct sink *sink)
{
	return CONTAINER_OF(sink, struct recent, sink);
}

static void copy_heading(struct run *to, const struct run *from)
{
	to->mode = from->mode;
	to->interval_usec = from->interval_usec;
	to->pid = from->pid;
	if (to->command.count == 0)
		word_list_add_all(&to->command, &from->command);
}

/* The next run repeats the live blocks and resident levels. */
static void forget_run(struct recent *recent)
{
	map_for_each (slot, &recent->blocks)
		free(slot->value);
	map_deinit(&recent->blocks);
	table_deinit(&recent->live_amounts);
	table_deinit(&recent->resident);
	recent->stats_so_far = (struct stats){0};
}

static bool recent_begin(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	struct recent *recent = as_recent(sink);
	forget_run(recent);
	pthread_mutex_lock(&recent->lock);
	copy_heading(&recent->heading, run);
	pthread_mutex_unlock(&recent->lock);
	return true;
}

static uint32_t charge(struct table *amounts, struct slice_key slice_key, uint64_t amount)
{
	uint32_t row = table_add(amounts, &slice_key, sizeof slice_key);
	*amount_at(amounts, row) += amount;
	return row;
}

static void count_samples(const struct recent *recent, const struct run *run,
			  const struct window *window, struct table *amounts)
{
	static const enum measure measures[PHASE_COUNT] = {[PHASE_CPU] = MEASURE_RUNNING,
							   [PHASE_WAITING] = MEASURE_WAITING,
							   [PHASE_QUEUED] = MEASURE_QUEUED};
	const entry_list *entries =
		recent->view.metric == METRIC_TASKS ? &window->tasks : &window->entries;
	array_for_each (entry, entries) {
		const struct activity *activity = &entry->activity;
		struct slice_key slice_key = {activity->thread, activity->stack,
					      measures[phase_of(activity)], activity->waits_on,
					      activity->syscall};
		if (view_has_phase(&recent->view, activity))
			charge(amounts, slice_key, entry->count * (uint64_t)run->interval_usec);
	}
}

static void count_allocation(struct recent *recent, const struct heap_event *event,
			     struct table *amounts)
{
	struct slice_key slice_key = {event->thread, event->stack, .measure = MEASURE_LIVE};
	struct recent_block *block = xcalloc(1, sizeof *block);
	*block = (struct recent_block){charge(&recent->live_amounts, slice_key, event->bytes),
				       event->bytes};
	map_put(&recent->blocks, event->id, block);
	slice_key.measure = MEASURE_ALLOCATED;
	if (!event->carried)
		charge(amounts, slice_key, event->bytes);
}

static void count_heap(struct recent *recent, const struct window *window, struct table *amounts)
{
	array_for_each (event, &window->heap) {
		AUTO_FREE struct recent_block *ended = map_remove(&recent->blocks, event->id);
		if (ended)
			*amount_at(&recent->live_amounts, ended->row) -= ended->bytes;
		if (!event->is_free)
			count_allocation(recent, event, amounts);
	}
}

static uint64_t count_resident(struct recent *recent, const struct window *window)
{
	array_for_each (level, &window->levels)
		*(uint64_t *)table_at(&recent->resident, &level->pid, sizeof level->pid) =
			level->anonymous_bytes + level->file_bytes + level->shared_bytes;
	uint64_t total = 0;
	for (uint32_t row = 1; row <= table_count(&recent->resident); row++)
		total += *amount_at(&recent->resident, row);
	return total;
}

static void add_titles(struct slice *slice, const struct run *run)
{
	AUTO(map_deinit) struct map processes = latest_processes(run);
	for (thread_id id = 1; id <= table_count(&slice->run.threads); id++) {
		int32_t pid = run_thread(&slice->run, id)->pid;
		const struct run_process *process = map_remove(&processes, (uint32_t)pid);
		if (!process)
			continue;
		AUTO_FREE char *title = joined_words(&process->command);
		slice_set_title(slice, pid, title);
	}
}

static struct slice *slice_of_window(struct recent *recent, const struct run *run,
				     const struct window *window)
{
	AUTO(table_deinit) struct table amounts = TABLE_OF(uint64_t);
	count_samples(recent, run, window, &amounts);
	count_heap(recent, window, &amounts);

	struct slice *slice = slice_create();
	slice_add(slice, run, &amounts, &recent->view);
	if (!run->pid)
		add_titles(slice, run);
	slice->duration_usec = window->end_usec - window->start_usec;
	for (int kind = 0; kind < STAT_COUNT; kind++)
		slice->run.stats.totals[kind] =
			run->stats.totals[kind] - recent->stats_so_far.totals[kind];
	recent->stats_so_far = run->stats;
	return slice;
}

static void drop_oldest(struct recent *recent)
{
	struct slice **slices = recent->slices.items;
	slice_destroy(slices[0]);
	memmove(slices, slices + 1, --recent->slices.count * sizeof *slices);
}

/* Keeps the slices whose sum comes nearest to the span. */
static void trim(struct recent *recent)
{
	int64_t excess_usec = -RECENT_SPAN_USEC;
	array_for_each (slice, &recent->slices)
		excess_usec += (*slice)->duration_usec;
	while (recent->slices.count > 1 &&
	       excess_usec > recent->slices.items[0]->duration_usec / 2) {
		excess_usec -= recent->slices.items[0]->duration_usec;
		drop_oldest(recent);
	}
}

static void append(struct recent *recent, struct slice *slice)
{
	size_t count = recent->slices.count;
	recent->elapsed_usec += slice->duration_usec;
	if (count > 0 && recent->slices.items[count - 1]->duration_usec < SHORTEST_SLICE_USEC) {
		slice_merge(recent->slices.items[count - 1], slice);
		slice_destroy(slice);
	} else {
		array_push(&recent->slices, slice);
	}
	trim(recent);
}

static bool recent_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	(void)error;
	struct recent *recent = as_recent(sink);
	struct slice *slice = slice_of_window(recent, run, window), *live = slice_create();
	slice_add(live, run, &recent->live_amounts, &recent->view);
	uint64_t resident_bytes = count_resident(recent, window);

	pthread_mutex_lock(&recent->lock);
	append(recent, slice);
	SWAP(recent->live, live);
	recent->resident_bytes = resident_bytes;
	pthread_mutex_unlock(&recent->lock);
	slice_destroy(live);
	return true;
}

static bool recent_end(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	struct recent *recent = as_recent(sink);
	pthread_mutex_lock(&recent->lock);
	recent->heading.ending = run->ending;
	pthread_mutex_unlock(&recent->lock);
	return true;
}

static void destroy_nothing(struct sink *sink)
{
	(void)sink;
}

struct recent *recent_create(const struct view *view)
{
	static const struct sink_ops ops = {
		.begin = recent_begin,
		.window = recent_window,
		.end = recent_end,
		.destroy = destroy_nothing,
	};
	struct recent *recent = xcalloc(1, sizeof *recent);
	recent->sink.ops = &ops;
	recent->view = *view;
	recent->view.tidies_imports = true;
	recent->live_amounts = recent->resident = TABLE_OF(uint64_t);
	recent->live = slice_create();
	pthread_mutex_init(&recent->lock, NULL);
	run_init(&recent->heading);
	return recent;
}

void recent_destroy(struct recent *recent)
{
	forget_run(recent);
	recent_reset(recent);
	array_deinit(&recent->slices);
	slice_destroy(recent->live);
	run_deinit(&recent->heading);
	free(recent);
}

struct sink *recent_sink(struct recent *recent)
{
	return &recent->sink;
}

void recent_reset(struct recent *recent)
{
	pthread_mutex_lock(&recent->lock);
	while (recent->slices.count > 0)
		drop_oldest(recent);
	pthread_mutex_unlock(&recent->lock);
}

struct recent_summary recent_summarize(struct recent *recent)
{
	pthread_mutex_lock(&recent->lock);
	struct recent_summary summary = {slice_create(), recent->elapsed_usec,
					 recent->resident_bytes};
	copy_heading(&summary.slice->run, &recent->heading);
	summary.slice->of_tasks = recent->view.metric == METRIC_TASKS;
	array_for_each (slice, &recent->slices)
		slice_merge(summary.slice, *slice);
	slice_merge(summary.slice, recent->live);
	pthread_mutex_unlock(&recent->lock);
	return summary;
}

struct run_ending recent_ending(struct recent *recent)
{
	pthread_mutex_lock(&recent->lock);
	struct run_ending ending = recent->heading.ending;
	pthread_mutex_unlock(&recent->lock);
	return ending;
}

void recent_summary_deinit(struct recent_summary *summary)
{
	slice_destroy(summary->slice);
	*summary = (struct recent_summary){0};
}
