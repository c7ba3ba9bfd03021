#include "export/html/pack.h"

#include "analysis/idle_threads.h"
#include "analysis/line_costs.h"
#include "analysis/pairing.h"
#include "analysis/place.h"
#include "analysis/task_totals.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "code/ownership.h"
#include "export/html/columns.h"
#include "export/html/numbering.h"
#include "export/html/sources.h"
#include "export/html/timeline.h"
#include "export/html/waits.h"
#include "export/names.h"
#include "export/remarks.h"

#include <string.h>

static json_t *pack_strings(const struct catalog *catalog)
{
	json_t *strings = json_array();
	for (string_id id = 0; id <= interner_count(&catalog->strings); id++) {
		AUTO_FREE char *text = utf8_printable(catalog_string(catalog, id));
		json_array_append_new(strings, json_string(text));
	}
	return strings;
}

static json_t *pack_languages(const struct catalog *catalog)
{
	json_t *languages = json_array();
	for (language_id id = 0; id < language_set_count(&catalog->languages); id++) {
		const struct language_info *language = catalog_language(catalog, id);
		AUTO_FREE char *title = utf8_printable(language->title);
		json_array_append_new(languages,
				      json_pack("{ss sb sb si sf}", "title", title, "interpreted",
						language->interpreted, "kernel",
						language_is_kernel(catalog, id), "hue",
						language->hue, "chroma", language->chroma));
	}
	return languages;
}

/* The values of the column "own". */
enum { FRAME_OF_LIBRARY, FRAME_OF_USER, FRAME_ENDS_TASK };

static int role_of(const struct catalog *catalog, frame_id id)
{
	if (frame_is_own(catalog, catalog_frame(catalog, id)))
		return FRAME_OF_USER;
	return task_kind_of(catalog, id) ? FRAME_ENDS_TASK : FRAME_OF_LIBRARY;
}

/* `partners` is NULL but for a baseline. */
static json_t *pack_frames(const struct catalog *catalog, const frame_id *partners)
{
	struct packed_table table = {.names = {"name", "path", "module", "line", "language",
					       "inlined", "own", partners ? "partner" : NULL}};
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		packed_table_add(&table, frame->function, frame->path, frame->module, frame->line,
				 frame->language, frame->inlined, role_of(catalog, id),
				 partners ? partners[id] : 0);
	}
	return packed_table_finish(&table);
}

/* The frames of all stacks follow one another in a table of their own. */
static void pack_stacks(json_t *packed, const struct catalog *catalog,
			const struct numbering *numbering)
{
	struct packed_table stacks = {.names = {"depth", "truncated", "leaf"}};
	struct packed_table links = {.names = {"frame"}};
	array_for_each (item, &numbering->stacks) {
		packed_table_add(&stacks, item->stack.depth, item->stack.truncated,
				 leaf_kind_of(catalog, item->stack));
		for (uint32_t i = 0; i < item->stack.depth; i++)
			packed_table_add(&links, item->stack.frames[i]);
	}
	json_object_set_new(packed, "stacks", packed_table_finish(&stacks));
	json_object_set_new(packed, "links", packed_table_finish(&links));
}

/* Pairs: the string id of a command, and its brief form. */
static json_t *pack_brief_commands(const struct profile *profile)
{
	json_t *packed = json_array();
	for (uint32_t row = 1; row <= table_count(&profile->processes); row++) {
		const struct profile_process *process = table_value(&profile->processes, row);
		AUTO_FREE char *brief = brief_command(profile_string(profile, process->command));
		json_array_append_new(packed, json_pack("[is]", (int)process->command, brief));
	}
	return packed;
}

static json_t *pack_threads(const struct profile *profile)
{
	struct packed_table table = {.names = {"pid", "tid", "name", "command", "idle",
					       profile->cgroups_differ ? "cgroup" : NULL}};
	AUTO_FREE bool *idle = find_idle_threads(profile);
	for (thread_id id = 1; id <= table_count(&profile->threads); id++) {
		const struct profile_thread *thread = profile_thread(profile, id);
		const struct profile_process *process = profile_process_of(profile, id);
		packed_table_add(&table, thread->pid, thread->tid, thread->name, process->command,
				 idle[id], process->cgroup);
	}
	return packed_table_finish(&table);
}

static json_t *pack_activities(const struct interner *activities, bool names_waits)
{
	struct packed_table table = {
		.names = {"thread", "stack", "state", "syscall", names_waits ? "waitsOn" : NULL}};
	for (uint32_t id = 1; id <= interner_count(activities); id++) {
		const struct activity *activity = interner_get(activities, id)->bytes;
		packed_table_add(&table, activity->thread, activity->stack, phase_of(activity),
				 activity->syscall, activity->waits_on);
	}
	return packed_table_finish(&table);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	AUTO_FREE char *printable = utf8_printable(text ? text : "");
	json_object_set_new(object, key, json_string(printable));
}

static void set_number(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, json_integer(number));
}

static void set_flag(json_t *object, const char *key, bool flag)
{
	json_object_set_new(object, key, json_boolean(flag));
}

static json_t *pack_view(const struct view *view)
{
	json_t *packed = json_object();
	set_text(packed, "metric", metric_words[view->metric]);
	AUTO(word_list_deinit) word_list remarks = selection_remarks(view);
	AUTO_FREE char *selection = joined_with(&remarks, "; ");
	set_text(packed, "selection", selection);
	set_text(packed, "sort", view->by_total ? "total" : "self");
	set_text(packed, "state", phase_set_word(view->phases));
	set_number(packed, "from", view->from_usec);
	set_number(packed, "to", finite_time(view->to_usec));
	set_flag(packed, "split", view->split_threads);
	set_flag(packed, "lines", view->lines);
	return packed;
}

static json_t *pack_stats(const struct stats *stats)
{
	json_t *packed = json_object();
	for (int kind = 0; kind < STAT_COUNT; kind++)
		set_number(packed, stat_words[kind], (int64_t)stats->totals[kind]);
	return packed;
}

static json_t *pack_notices(const struct profile *profile)
{
	json_t *packed = json_array();
	array_for_each (message, &profile->notices)
		json_array_append_new(packed, json_integer(*message));
	return packed;
}

static void set_remark(json_t *object, const char *key, const char *remark)
{
	if (remark)
		set_text(object, key, remark);
}

/* The page has filters of its own, so the totals always say what they cover. */
static void pack_remarks(json_t *about, const struct profile *profile)
{
	AUTO_FREE char *usage = usage_remark(&profile->stats, profile->mode, WHOLE_RECORDING);
	AUTO_FREE char *starvation = profile_starvation_remark(profile, WHOLE_RECORDING);
	AUTO_FREE char *throttling = throttling_remark(&profile->stats, WHOLE_RECORDING);
	AUTO_FREE char *signal = signal_remark(profile);
	set_remark(about, "signal", signal);
	set_remark(about, "usage", usage);
	set_remark(about, "starvation", starvation);
	set_remark(about, "throttling", throttling);
	AUTO(word_list_deinit) word_list unnamed = unnamed_remarks(profile);
	AUTO_FREE char *all_unnamed = unnamed.count > 0 ? joined_words(&unnamed) : NULL;
	set_remark(about, "unnamed", all_unnamed);
	AUTO_FREE char *blocks = loop_block_remark(profile, WHOLE_RECORDING);
	set_remark(about, "loopBlocks", blocks);
	AUTO(word_list_deinit) word_list resident = resident_marker_remarks(profile);
	char *estimate = resident_estimate_remark(profile);
	if (estimate)
		array_push(&resident, estimate);
	AUTO_FREE char *all_resident = resident.count > 0 ? joined_words(&resident) : NULL;
	set_remark(about, "resident", all_resident);
	set_remark(about, "endedChildren", ended_children_note(profile));
	if (profile->restated_out_of_order)
		set_flag(about, "restatedOutOfOrder", true);
	if (queueing_matters(ready_time_of_samples(profile)))
		set_flag(about, "queueingMatters", true);
}

static json_t *pack_about(const struct profile *profile)
{
	json_t *packed = json_object();
	AUTO_FREE char *title = profile_title(profile);
	string_id host = profile->origins.count == 1 ? profile->origins.items[0].host : 0;
	set_text(packed, "title", title);
	set_text(packed, "host", profile_string(profile, host));
	set_text(packed, "mode", mode_words[profile->mode]);
	set_number(packed, "startedAt", profile->start_unix_usec);
	set_number(packed, "start", profile->start_usec);
	set_number(packed, "end", profile->end_usec);
	set_number(packed, "covered",
		   profile_counts_tasks(profile) ? profile->task_usec : profile->covered_usec);
	set_number(packed, "interval", profile->intervals_differ ? 0 : profile->interval_usec);
	set_number(packed, "heapInterval", profile->heap_interval_bytes);
	set_number(packed, "runs", (int64_t)profile->run_count);
	set_flag(packed, "cutShort", profile->runs_cut_short);
	set_flag(packed, "rounded", profile->range_rounded);
	set_flag(packed, "tracksResident", profile->tracks_resident);
	json_object_set_new(packed, "stats", pack_stats(&profile->stats));
	json_object_set_new(packed, "notices", pack_notices(profile));
	if (profile_counts_tasks(profile)) {
		set_text(packed, "taskKind", profile->task_kind);
		json_object_set_new(packed, "samplesPerRead", json_real(samples_per_read(profile)));
	}
	pack_remarks(packed, profile);
	return packed;
}

/* `later` is NULL but for a baseline, whose frames get partners in it. */
static json_t *pack_profile(const struct profile *profile, const struct profile *later)
{
	AUTO_FREE frame_id *partners = later ? pair_functions(profile, later) : NULL;
	json_t *packed = json_object();
	json_object_set_new(packed, "about", pack_about(profile));
	json_object_set_new(packed, "view", pack_view(&profile->view));
	json_object_set_new(packed, "strings", pack_strings(&profile->catalog));
	json_object_set_new(packed, "languages", pack_languages(&profile->catalog));
	json_object_set_new(packed, "frames", pack_frames(&profile->catalog, partners));
	json_object_set_new(packed, "briefCommands", pack_brief_commands(profile));
	json_object_set_new(packed, "threads", pack_threads(profile));

	AUTO(numbering_deinit) struct numbering numbering;
	numbering_init(&numbering, profile);
	pack_stacks(packed, &profile->catalog, &numbering);
	pack_timeline(packed, profile, &numbering);
	json_object_set_new(packed, "activities",
			    pack_activities(&numbering.activities, profile->names_waits));
	if (profile->names_waits)
		json_object_set_new(packed, "waits", pack_waits(profile, &numbering));
	return packed;
}

/* The timeline is of threads even where the metric is tasks, so those always come first. */
static const struct profile *outer_profile(const struct profile *profile)
{
	return profile_of_threads(profile) ?: profile;
}

static json_t *pack_recording(const struct profile *profile, const struct profile *later)
{
	json_t *packed = pack_profile(outer_profile(profile), later ? outer_profile(later) : NULL);
	if (profile->companion)
		json_object_set_new(packed, "tasks",
				    pack_profile(profile_of_tasks(profile),
						 later ? profile_of_tasks(later) : NULL));
	set_text(json_object_get(packed, "view"), "metric", metric_words[profile->view.metric]);
	return packed;
}

static json_t *pack_baseline(const struct document *document)
{
	json_t *packed = pack_recording(document->baseline, document->profile);
	AUTO(word_list_deinit) word_list files = {0};
	array_for_each (path, &document->report.baselines)
		word_list_add(&files,
			      strcmp(*path, "-") == 0 ? "standard input" : path_tail(*path, 1));
	AUTO_FREE char *names = joined_with(&files, ", ");
	set_text(json_object_get(packed, "about"), "files", names);
	return packed;
}

/* Fails if the function of --source is not in this profile. Then `packed` gets no sources. */
static bool add_sources(json_t *packed, struct document document, const struct profile *profile,
			struct error *error)
{
	document.profile = profile;
	json_t *sources = pack_sources(&document, error);
	json_object_set_new(packed, "sources", sources ?: json_array());
	return sources != NULL;
}

json_t *pack_document(const struct document *document, struct error *error)
{
	const struct profile *profile = document->profile;
	json_t *packed = pack_recording(profile, NULL), *tasks = json_object_get(packed, "tasks");
	bool found = add_sources(packed, *document, outer_profile(profile), error);
	if (tasks && profile_total(profile_of_tasks(profile)))
		found |= add_sources(tasks, *document, profile_of_tasks(profile), error);
	if (!found) {
		json_decref(packed);
		return NULL;
	}
	set_flag(json_object_get(packed, "view"), "rates", document->report.rates);
	return document->baseline ? json_pack("[oo]", packed, pack_baseline(document))
				  : json_pack("[o]", packed);
}
