#include "analysis/profile.h"

#include "analysis/timeline.h"
#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

enum { NOTICE_LIMIT = 16 };

/* No sum can overflow while everything together stays under this. */
#define MAGNITUDE_LIMIT (UINT64_C(1) << 62)

struct charge {
	struct activity activity;
	string_id allocator;
	struct cost cost;
};

typedef ARRAY(struct charge) charge_list;

/* What the heap holds does not add up over a recording's runs: one run supersedes another. */
struct recorded_heap {
	charge_list live;
	charge_list abandoned; /* by processes that ended: live only at the very end */
	int64_t end_usec;
	charge_list peak;
	uint64_t peak_bytes;
	int64_t peak_usec;
	size_t first_block, block_count; /* the latest run's, in the timeline */
};

struct merger {
	struct profile profile;
	struct sink sink;
	unsigned keep;
	struct map tallies; /* by the address of the run */
	struct recordings recordings;
	ARRAY(struct recorded_heap) heaps; /* by recording */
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
	profile->command = import_command(profile, &run->command);
	profile->start_unix_usec = run->start_unix_usec;
	profile->heap_interval_bytes = run->heap_interval_bytes;
	profile->interval_usec = MAX(run->interval_usec, 1);
}

static bool merger_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct profile *profile = &merger->profile;
	if (profile->run_count++ == 0)
		describe_first_run(profile, run);
	if (run->mode != profile->mode)
		return error_set(error, "cannot merge a %s run with a %s run; read them separately",
				 mode_words[run->mode], mode_words[profile->mode]);
	if (!view_suits_mode(&profile->view, run->mode, error))
		return false;

	struct placement placement = recordings_begin_run(&merger->recordings, run);
	array_extend(&merger->heaps, merger->recordings.count);
	struct tally *tally = tally_create(run, placement, &profile->view, merger->keep);
	map_put(&merger->tallies, (uintptr_t)run, tally);

	profile->intervals_differ |= tally->interval_usec != profile->interval_usec;
	profile->interval_usec = common_divisor(profile->interval_usec, tally->interval_usec);
	profile->tracks_resident |= run->memory_interval_usec > 0;
	return true;
}

static bool admit(struct merger *merger, __uint128_t amount, struct error *error)
{
	if (amount >= MAGNITUDE_LIMIT - merger->magnitude)
		return error_set(error, "the counts add up to more than any real recording holds; "
					"the input is damaged");
	merger->magnitude += (uint64_t)amount;
	return true;
}

static __uint128_t magnitude_of(const struct window *window, int64_t interval_usec)
{
	__uint128_t samples = 0, bytes = 0;
	array_for_each (entry, &window->entries)
		samples += entry->count;
	array_for_each (growth, &window->growth)
		bytes += growth->bytes;
	array_for_each (event, &window->heap)
		bytes += event->bytes;
	return MIN(samples, MAGNITUDE_LIMIT) * (uint64_t)interval_usec + bytes;
}

static bool merger_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct profile *profile = &merger->profile;
	struct tally *tally = map_get(&merger->tallies, (uintptr_t)run);
	if (!admit(merger, magnitude_of(window, tally->interval_usec), error))
		return false;
	tally_add(tally, window);
	profile->tracks_resident |= window->levels.count > 0;
	if (merger->keep & KEEP_RESIDENT)
		array_for_each (level, &window->levels)
			timeline_add_level(&profile->timeline, &merger->last_levels, tally, level);
	return true;
}

static bool merger_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	(void)run, (void)error;
	struct profile *profile = &as_merger(sink)->profile;
	if (profile->notices.count == NOTICE_LIMIT)
		return true;
	string_id message = catalog_add_string(&profile->catalog, notice->message);
	array_for_each (known, &profile->notices)
		if (*known == message)
			return true;
	array_push(&profile->notices, message);
	return true;
}

static void add_charge(struct profile *profile, enum metric metric, const struct charge *charge)
{
	size_t key_size = offsetof(struct charge, allocator) + sizeof charge->allocator;
	struct profile_entry *entry = table_at(&profile->entries, charge, key_size);
	entry->activity = charge->activity;
	entry->allocator = charge->allocator;
	cost_add(&entry->costs[metric], charge->cost);
	cost_add(&profile->totals[metric], charge->cost);
}

static void add_charges(struct profile *profile, enum metric metric, const charge_list *charges)
{
	array_for_each (charge, charges)
		add_charge(profile, metric, charge);
}

/* Each unit in the table is `unit` of the metric's amount. */
static void merge_sums(struct import *import, const struct table *sums, enum metric metric,
		       uint64_t unit)
{
	for (uint32_t row = 1; row <= table_count(sums); row++) {
		uint64_t sum = *(uint64_t *)table_value(sums, row);
		struct charge charge = {
			.activity = *(const struct activity *)table_key(sums, row),
			.cost = {sum * unit, metric == METRIC_SAMPLES ? sum : 0},
		};
		if (import_activity(import, &charge.activity))
			add_charge(import->profile, metric, &charge);
	}
}

static void list_heap(struct import *import, const struct holdings *holdings,
		      enum holdings_column column, charge_list *charges)
{
	for (uint32_t row = 1; row <= table_count(&holdings->sites); row++) {
		const struct heap_site *site = table_key(&holdings->sites, row);
		struct charge charge = {
			.activity = {.thread = site->thread, .stack = site->stack},
			.allocator = import_string(import, site->allocator),
			.cost = holdings_cost(holdings, row, column),
		};
		if (charge.cost.amount && import_activity(import, &charge.activity))
			array_push(charges, charge);
	}
}

static void merge_heap(struct import *import, struct tally *tally, struct recorded_heap *heap)
{
	struct holdings *holdings = &tally->holdings;
	heap->end_usec = tally->placement.offset_usec + import->run->ending.duration_usec;
	list_heap(import, holdings, HOLDINGS_ABANDONED, &heap->abandoned);
	if (tally->view.to_usec <= 0 || tally->view.from_usec > import->run->ending.duration_usec)
		return;
	holdings_close(holdings);

	AUTO_ARRAY charge_list allocated = {0};
	list_heap(import, holdings, HOLDINGS_ALLOCATED, &allocated);
	add_charges(import->profile, METRIC_ALLOC, &allocated);
	heap->live.count = 0;
	list_heap(import, holdings, HOLDINGS_LIVE, &heap->live);
	if (holdings->peak_bytes > heap->peak_bytes) {
		heap->peak.count = 0;
		list_heap(import, holdings, HOLDINGS_AT_PEAK, &heap->peak);
		heap->peak_bytes = holdings->peak_bytes;
		heap->peak_usec = holdings->peak_usec + tally->placement.offset_usec;
	}
}

/* A run carries over the blocks that were live when the one before it ended. */
static void merge_timeline(struct import *import, const struct tally *tally,
			   struct recorded_heap *heap)
{
	struct timeline *timeline = &import->profile->timeline;
	if (tally->view.to_usec <= 0)
		return;
	for (size_t i = 0; i < heap->block_count; i++) {
		struct heap_block *block = &timeline->heap.items[heap->first_block + i];
		block->end_usec = MIN(block->end_usec, tally->placement.offset_usec);
	}
	heap->first_block = timeline->heap.count;
	timeline_add_run(timeline, tally, import);
	heap->block_count = timeline->heap.count - heap->first_block;
}

static bool merge_frame_totals(struct merger *merger, struct import *import, uint64_t interval,
			       struct error *error)
{
	struct profile *profile = &merger->profile;
	if (view_filters(&profile->view))
		return error_set(error, "the stream holds only totals for each frame, with no "
					"threads, states or times; leave out --thread, --state, "
					"--from and --to");
	profile->runs_without_stacks++;
	array_for_each (total, &import->run->frame_totals) {
		if (!admit(merger, (__uint128_t)MAX(total->self, total->cumulative) * interval,
			   error))
			return false;
		array_push(&profile->frame_totals,
			   (struct profile_frame_total){import_frame(import, total->frame),
							total->self * interval,
							total->cumulative * interval});
		cost_add(&profile->totals[METRIC_SAMPLES],
			 (struct cost){total->self * interval, total->self});
	}
	return true;
}

static void merge_extent(struct profile *profile, const struct run *run, const struct tally *tally)
{
	int64_t offset = tally->placement.offset_usec, duration = run->ending.duration_usec;
	int64_t start = tally->view.from_usec, end = tally->view.to_usec;
	/* Memory has its own times, so only samples are ever rounded. */
	if (!profile_counts_bytes(profile)) {
		start = tally->start_usec;
		end = tally->end_usec;
		profile->range_rounded |= tally->rounded;
	}
	profile->start_usec = MIN(profile->start_usec, start + offset);
	profile->end_usec = MAX(profile->end_usec, MIN(end, duration) + offset);

	profile->runs_cut_short += !run->ending.reason;
	profile->recorded_usec += MIN(duration, INT64_MAX - profile->recorded_usec);
	profile->recorded_samples += run->ending.samples_total;
	for (int kind = 0; kind < STAT_COUNT; kind++)
		profile->stats.totals[kind] += run->stats.totals[kind];
}

static bool merger_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct merger *merger = as_merger(sink);
	struct tally *tally = map_get(&merger->tallies, (uintptr_t)run);
	struct recorded_heap *heap = &merger->heaps.items[tally->placement.recording];
	uint64_t interval = (uint64_t)tally->interval_usec;
	AUTO(import_deinit) struct import import;
	import_init(&import, &merger->profile, &merger->origins, run, tally->placement.offset_usec);
	if (run->frame_totals.count && !merge_frame_totals(merger, &import, interval, error))
		return false;

	tally_close(tally);
	merge_sums(&import, &tally->samples, METRIC_SAMPLES, interval);
	merge_sums(&import, &tally->growth, METRIC_RSS, 1);
	merge_heap(&import, tally, heap);
	merge_timeline(&import, tally, heap);
	merge_extent(&merger->profile, run, tally);
	recordings_end_run(&merger->recordings, run, tally->placement);
	tally_destroy(map_remove(&merger->tallies, (uintptr_t)run));
	return true;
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
		add_charges(profile, METRIC_LIVE, &heap->live);
		if (profile->view.from_usec <= heap->end_usec &&
		    profile->view.to_usec >= heap->end_usec)
			add_charges(profile, METRIC_LIVE, &heap->abandoned);
		add_charges(profile, METRIC_PEAK, &heap->peak);
		if (heap->peak_bytes > highest) {
			highest = heap->peak_bytes;
			profile->peak_usec = heap->peak_usec;
		}
	}
	if (profile->start_usec > profile->end_usec) {
		profile->start_usec = profile->end_usec;
		timeline_deinit(&profile->timeline);
	}
	timeline_finish(&profile->timeline, merger->keep);
	return true;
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
		.threads = TABLE_OF(struct profile_thread),
		.entries = TABLE_OF(struct profile_entry),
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
	table_deinit(&profile->threads);
	table_deinit(&profile->entries);
	array_deinit(&profile->frame_totals);
	timeline_deinit(&profile->timeline);

	struct merger *merger = CONTAINER_OF(profile, struct merger, profile);
	map_for_each (slot, &merger->tallies)
		tally_destroy(slot->value);
	map_deinit(&merger->tallies);
	recordings_deinit(&merger->recordings);
	array_for_each (heap, &merger->heaps) {
		array_deinit(&heap->live);
		array_deinit(&heap->abandoned);
		array_deinit(&heap->peak);
	}
	array_deinit(&merger->heaps);
	interner_deinit(&merger->origins);
	table_deinit(&merger->last_levels);
	free(merger);
}

struct sink *profile_sink(struct profile *profile)
{
	return &CONTAINER_OF(profile, struct merger, profile)->sink;
}
