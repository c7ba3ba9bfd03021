#include "analysis/merge.h"

#include "analysis/holders.h"
#include "analysis/lasting_growth.h"
#include "analysis/loop_blocks.h"
#include "analysis/merge_timeline.h"
#include "analysis/recorded_heap.h"
#include "analysis/recorded_leaks.h"
#include "analysis/task_totals.h"
#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

enum { NOTICE_LIMIT = 16 };

/* No sum can overflow while everything together stays under this. */
#define MAGNITUDE_LIMIT (UINT64_C(1) << 62)

struct merger {
	struct profile profile;
	struct sink sink;
	unsigned keep;
	struct map open_runs; /* by the address of the run */
	struct recordings recordings;
	ARRAY(struct recorded_heap) heaps;  /* by recording */
	ARRAY(struct recorded_leaks) leaks; /* the same */
	struct interner origins;
	struct table last_levels;
	uint64_t magnitude;
};

static struct merger *as_merger(struct sink *sink)
{
	return CONTAINER_OF(sink, struct merger, sink);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static void describe_first_run(struct profile *profile, const struct run *run)
{
	profile->mode = run->mode;
	profile->view.metric = view_metric(&profile->view, run->mode);
	profile->pid = run->pid;
	profile->command = add_command_line(profile, &run->command);
	profile->start_unix_usec = run->start_unix_usec;
	profile->heap_interval_bytes = run->heap_interval_bytes;
	profile->interval_usec = MAX(run->interval_usec, 1);
}

static void begin_run(struct merger *merger, const struct run *run)
{
	struct profile *profile = &merger->profile;
	if (profile->run_count++ == 0)
		describe_first_run(profile, run);
	struct placement placement = recordings_begin_run(&merger->recordings, run);
	array_extend(&merger->heaps, merger->recordings.count);
	if (placement.recording == merger->leaks.count)
		recorded_leaks_init(array_append(&merger->leaks), &profile->view, merger->keep);
	struct run_totals *totals = run_totals_create(run, placement, &profile->view, merger->keep);
	totals->survivors = recorded_leaks_begin_run(&merger->leaks.items[placement.recording], run,
						     placement.offset_usec);
	map_put(&merger->open_runs, (uintptr_t)run, totals);

	profile->intervals_differ |= totals->interval_usec != profile->interval_usec;
	profile->interval_usec = common_divisor(profile->interval_usec, totals->interval_usec);
	profile->tracks_resident |= run->memory_interval_usec > 0;
	profile->resident.tracks_pages |= run->tracks_pages;
	profile->resident.lacks_faults |= run->memory_interval_usec > 0 && !run->tracks_pages;
}

/* A task is in no thread, so a choice of threads has no companion. */
static void begin_companion(struct merger *merger, const struct run *run)
{
	struct profile *profile = &merger->profile;
	if (!(merger->keep & KEEP_COMPANION) || !run->samples_tasks || profile->view.threads.count)
		return;
	if (!profile->companion) {
		struct view view = profile->view;
		view.metric = profile_counts_tasks(profile) ? METRIC_SAMPLES : METRIC_TASKS;
		profile->companion =
			profile_create(&view, merger->keep & ~(unsigned)KEEP_COMPANION);
	}
	begin_run(as_merger(profile_sink(profile->companion)), run);
}

/* Its sink, if it has begun this run; otherwise NULL. */
static struct sink *companion_for(const struct profile *profile, const struct run *run)
{
	return profile->companion && run->samples_tasks ? profile_sink(profile->companion) : NULL;
}

static bool merger_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct profile *profile = &merger->profile;
	if (profile->run_count && run->mode != profile->mode)
		return error_set(error, "cannot merge a %s run with a %s run; read them separately",
				 mode_words[run->mode], mode_words[profile->mode]);
	if (!view_suits_mode(&profile->view, run->mode, error))
		return false;
	if (profile_counts_tasks(profile) && !run->samples_tasks)
		return error_set(error, "--metric tasks needs a recording made with --tasks");
	begin_run(merger, run);
	begin_companion(merger, run);
	return true;
}

static bool check_magnitude(struct merger *merger, __uint128_t amount, struct error *error)
{
	if (amount >= MAGNITUDE_LIMIT - merger->magnitude)
		return error_set(error, "the counts add up to more than any real recording holds; "
					"the input is damaged");
	merger->magnitude += (uint64_t)amount;
	return true;
}

static __uint128_t magnitude_of(const struct window *window, int64_t interval_usec)
{
	__uint128_t samples = 0, usec = 0, bytes = 0;
	array_for_each (entry, &window->entries)
		samples += entry->count;
	array_for_each (entry, &window->tasks)
		samples += entry->count;
	array_for_each (block, &window->loop_blocks)
		usec += (uint64_t)block->duration_usec;
	array_for_each (growth, &window->growth)
		bytes += growth->bytes;
	array_for_each (change, &window->pages)
		bytes += change->bytes;
	array_for_each (event, &window->heap)
		bytes += event->bytes;
	return MIN(samples, MAGNITUDE_LIMIT) * (uint64_t)interval_usec + usec + bytes;
}

static bool merger_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct profile *profile = &merger->profile;
	struct run_totals *totals = map_get(&merger->open_runs, (uintptr_t)run);
	if (!check_magnitude(merger, magnitude_of(window, totals->interval_usec), error))
		return false;
	struct sink *companion = companion_for(profile, run);
	if (companion && !sink_window(companion, run, window, error))
		return false;
	run_totals_add(totals, window);
	if (profile_counts_tasks(profile)) {
		array_for_each (entry, &window->tasks)
			profile->recorded_task_samples += entry->count;
		return true;
	}
	profile->tracks_resident |= window->levels.count > 0;
	if (merger->keep & KEEP_RESIDENT)
		array_for_each (level, &window->levels)
			timeline_add_level(&profile->timeline, &merger->last_levels, totals, level);
	return true;
}

static bool merger_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	struct profile *profile = &as_merger(sink)->profile;
	struct sink *companion = companion_for(profile, run);
	if (companion && !sink_notice(companion, run, notice, error))
		return false;
	if (profile->notices.count == NOTICE_LIMIT)
		return true;
	string_id message = catalog_add_string(&profile->catalog, notice->message);
	array_for_each (known, &profile->notices)
		if (*known == message)
			return true;
	array_push(&profile->notices, message);
	return true;
}

/* The count of a stack's samples varies as one of random events does. */
static struct cost cost_of_samples(uint64_t count, uint64_t interval)
{
	return (struct cost){count * interval, count,
			     (double)count * (double)interval * (double)interval};
}

/* Each unit in the table is `unit` of the metric's amount. */
static void merge_sums(struct id_map *ids, const struct table *sums, enum metric metric,
		       uint64_t unit)
{
	for (uint32_t row = 1; row <= table_count(sums); row++) {
		uint64_t sum = *(uint64_t *)table_value(sums, row);
		struct charge charge = {
			.activity = *(const struct activity *)table_key(sums, row),
			.cost = metric_is_time(metric) ? cost_of_samples(sum, unit)
						       : (struct cost){.amount = sum * unit},
		};
		ids->profile->names_waits |= charge.activity.waits_on != 0;
		if (id_map_activity(ids, &charge.activity))
			add_charge(ids->profile, metric, &charge);
	}
}

static void merge_loop_blocks(struct id_map *ids, const struct table *blocks)
{
	for (uint32_t row = 1; row <= table_count(blocks); row++) {
		struct activity activity = *(const struct activity *)table_key(blocks, row);
		if (id_map_activity(ids, &activity))
			block_totals_add(
				table_at(&ids->profile->loop_blocks, &activity, sizeof activity),
				*(struct block_totals *)table_value(blocks, row));
	}
}

static bool merge_frame_totals(struct merger *merger, struct id_map *ids, uint64_t interval,
			       struct error *error)
{
	struct profile *profile = &merger->profile;
	const struct view *view = &profile->view;
	if (view_selects_stacks(view) || view_changes_stacks(view) || view->processes.count)
		return error_set(error, "the stream holds only totals for each frame, with no "
					"stacks to filter or group; leave out those options");
	if (view_filters(view))
		return error_set(error, "the stream holds only totals for each frame, with no "
					"threads, states or times; leave out --thread, --state, "
					"--from and --to");
	profile->runs_without_stacks++;
	array_for_each (total, &ids->run->frame_totals) {
		if (!check_magnitude(merger,
				     (__uint128_t)MAX(total->self, total->cumulative) * interval,
				     error))
			return false;
		array_push(&profile->frame_totals,
			   (struct profile_frame_total){view_copy_frame(&ids->copier, total->frame),
							total->self * interval,
							total->cumulative * interval});
		cost_add(&profile->totals[METRIC_SAMPLES], cost_of_samples(total->self, interval));
	}
	return true;
}

static void merge_extent(struct profile *profile, const struct run *run,
			 const struct run_totals *totals)
{
	int64_t offset = totals->placement.offset_usec, duration = run->ending.duration_usec;
	int64_t start = totals->view.from_usec, end = totals->view.to_usec;
	/* Memory events always have exact times, so only a range of samples is rounded. */
	if (!profile_counts_bytes(profile)) {
		start = totals->start_usec;
		end = totals->end_usec;
		profile->range_rounded |= totals->rounded;
	}
	profile->start_usec = MIN(profile->start_usec, start + offset);
	profile->end_usec = MAX(profile->end_usec, MIN(end, duration) + offset);

	int64_t covered = MAX(MIN(end, duration) - MAX(start, 0), 0);
	profile->covered_usec += MIN(covered, INT64_MAX - profile->covered_usec);
	if (profile_counts_tasks(profile))
		merge_task_totals(profile, run, totals, covered);

	bool exited = run->ending.reason && strcmp(run->ending.reason, "exited") == 0;
	profile->runs_to_exit += exited;
	if (exited && run->ending.signal)
		profile->fatal_signal = run->ending.signal;
	profile->runs_cut_short += !run->ending.reason;
	profile->recorded_usec += MIN(duration, INT64_MAX - profile->recorded_usec);
	profile->recorded_samples += run->ending.samples_total;
	for (int kind = 0; kind < STAT_COUNT; kind++)
		profile->stats.totals[kind] += run->stats.totals[kind];
}

static bool merger_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct run_totals *totals = map_get(&merger->open_runs, (uintptr_t)run);
	struct recorded_heap *heap = &merger->heaps.items[totals->placement.recording];
	uint64_t interval = (uint64_t)totals->interval_usec;
	AUTO(id_map_deinit) struct id_map ids;
	id_map_init(&ids, &merger->profile, &merger->origins, run, totals->placement.offset_usec);
	if (run->frame_totals.count && !merge_frame_totals(merger, &ids, interval, error))
		return false;

	struct sink *companion = companion_for(&merger->profile, run);
	if (companion && !sink_end(companion, run, error))
		return false;

	run_totals_close(totals);
	merge_sums(&ids, &totals->samples,
		   profile_counts_tasks(&merger->profile) ? METRIC_TASKS : METRIC_SAMPLES,
		   interval);
	merge_sums(&ids, &totals->growth, METRIC_RSS, 1);
	merge_heap(&ids, totals, heap);
	merge_timeline(&ids, totals, heap);
	if (totals->survivors)
		merge_survivors(&ids, totals->survivors,
				&merger->leaks.items[totals->placement.recording]);
	merge_holders(&ids, totals);
	merge_loop_blocks(&ids, &totals->loop_blocks);
	id_map_file_digests(&ids);
	merge_extent(&merger->profile, run, totals);
	recordings_end_run(&merger->recordings, run, totals->placement);
	run_totals_destroy(map_remove(&merger->open_runs, (uintptr_t)run));
	return true;
}

static bool cgroups_differ(const struct table *processes)
{
	string_id known = 0;
	for (uint32_t row = 1; row <= table_count(processes); row++) {
		const struct profile_process *process = table_value(processes, row);
		if (known && process->cgroup && process->cgroup != known)
			return true;
		known = known ?: process->cgroup;
	}
	return false;
}

static bool merger_finish(struct sink *sink, struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct profile *profile = &merger->profile;
	profile->view.metric = view_metric(&profile->view, profile->mode);
	if (profile->view.metric == METRIC_RSS && !profile->tracks_resident)
		return error_set(error, "--metric rss needs a recording made with --memory");

	uint64_t highest = 0;
	array_for_each (heap, &merger->heaps) {
		charge_recorded_heap(profile, heap);
		if (heap->peak_bytes > highest) {
			highest = heap->peak_bytes;
			profile->peak_usec = heap->peak_usec;
		}
	}
	array_for_each (leaks, &merger->leaks)
		charge_recorded_leaks(profile, leaks);
	if (profile->start_usec > profile->end_usec) {
		profile->start_usec = profile->end_usec;
		timeline_deinit(&profile->timeline);
	}
	timeline_finish(&profile->timeline, merger->keep);
	charge_lasting_growth(profile);
	profile->cgroups_differ = cgroups_differ(&profile->processes);
	profile->task_kind = profile->task_kind ?: "task";
	return !profile->companion || sink_finish(profile_sink(profile->companion), error);
}

static void merger_destroy(struct sink *sink)
{
	profile_destroy(&as_merger(sink)->profile);
}

struct profile *profile_create(const struct view *view, unsigned keep)
{
	static const struct sink_ops ops = {merger_begin, merger_window, merger_notice,
					    merger_end,	  merger_finish, merger_destroy};
	struct merger *merger = xcalloc(1, sizeof *merger);
	merger->sink.ops = &ops;
	merger->keep = keep;
	merger->last_levels = TABLE_OF(struct memory_level);
	merger->profile = (struct profile){
		.view = *view,
		.interval_usec = 1,
		.start_usec = view->from_usec,
		.file_digests = TABLE_OF(struct file_digest),
		.processes = TABLE_OF(struct profile_process),
		.threads = TABLE_OF(struct profile_thread),
		.entries = TABLE_OF(struct profile_entry),
		.held_waits = TABLE_OF(uint64_t),
		.loop_blocks = TABLE_OF(struct block_totals),
		.timeline = {&merger->profile.catalog, .exact = true},
	};
	return &merger->profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	catalog_deinit(&profile->catalog);
	array_deinit(&profile->notices);
	array_for_each (origin, &profile->origins)
		array_deinit(&origin->labels);
	array_deinit(&profile->origins);
	table_deinit(&profile->file_digests);
	table_deinit(&profile->processes);
	table_deinit(&profile->threads);
	table_deinit(&profile->entries);
	array_deinit(&profile->frame_totals);
	timeline_deinit(&profile->timeline);
	array_deinit(&profile->resident.givers);
	array_deinit(&profile->rises);
	table_deinit(&profile->held_waits);
	table_deinit(&profile->loop_blocks);
	profile_destroy(profile->companion);

	struct merger *merger = CONTAINER_OF(profile, struct merger, profile);
	map_for_each (slot, &merger->open_runs)
		run_totals_destroy(slot->value);
	map_deinit(&merger->open_runs);
	recordings_deinit(&merger->recordings);
	array_for_each (heap, &merger->heaps)
		recorded_heap_deinit(heap);
	array_deinit(&merger->heaps);
	array_for_each (leaks, &merger->leaks)
		recorded_leaks_deinit(leaks);
	array_deinit(&merger->leaks);
	interner_deinit(&merger->origins);
	table_deinit(&merger->last_levels);
	free(merger);
}

struct sink *profile_sink(struct profile *profile)
{
	return &CONTAINER_OF(profile, struct merger, profile)->sink;
}
