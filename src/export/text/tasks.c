/* Where tasks were, and what kept their event loops from them. */
#include "analysis/call_site.h"
#include "analysis/loop_blocks.h"
#include "analysis/tally.h"
#include "analysis/task_totals.h"
#include "base/cleanup.h"
#include "code/ownership.h"
#include "export/remarks.h"
#include "export/text/parts.h"
#include "export/wait_names.h"

enum { PLACE_ROWS = 6, PLACE_ROWS_OF_TASKS = 15, BLOCK_ROWS = 5, MOST_CALLERS = 2 };

/* It has no padding. */
struct task_place {
	place_id line;
	place_id own_line;		/* the user's nearest, if the task itself has none */
	place_id callers[MOST_CALLERS]; /* functions of the user's, or zeros */
	uint32_t phase;
	string_id reason;
};

static bool is_own(const struct catalog *catalog, frame_id id)
{
	return id && frame_is_own(catalog, catalog_frame(catalog, id));
}

static struct table tally_places(const struct profile *tasks, struct place_table *lines,
				 struct place_table *functions)
{
	const struct catalog *catalog = &tasks->catalog;
	struct table tally = EMPTY_TALLY;
	for (uint32_t row = 1; row <= table_count(&tasks->entries); row++) {
		const struct profile_entry *entry = profile_entry(tasks, row);
		struct call_site site = call_site_of(catalog, &entry->activity);
		struct task_place place = {.line = place_table_add_frame(lines, site.frames[0]),
					   .phase = phase_of(&entry->activity),
					   .reason = entry->activity.waits_on};
		if (!is_own(catalog, site.frames[0]) && is_own(catalog, site.frames[1]))
			place.own_line = place_table_add_frame(lines, site.frames[1]);
		for (int i = 0; i < MOST_CALLERS && is_own(catalog, site.frames[i + 1]); i++)
			place.callers[i] = place_table_add_frame(functions, site.frames[i + 1]);
		tally_add(&tally, &place, sizeof place, entry->costs[METRIC_TASKS].amount);
	}
	return tally;
}

static void add_place(struct text_table *table, const struct profile *tasks,
		      const struct place_table *lines, const struct place_table *functions,
		      const struct tallied *row)
{
	static const char *const states[] = {
		[PHASE_CPU] = "running", [PHASE_WAITING] = "waiting", [PHASE_QUEUED] = "ready"};
	const struct task_place *key = row->key;
	const struct place *line = place_table_get(lines, key->line);
	AUTO(word_list_deinit) word_list names = {0};
	word_list_add(&names, line->function);
	for (int i = 0; i < MOST_CALLERS && key->callers[i]; i++)
		word_list_add(&names, place_table_get(functions, key->callers[i])->function);
	AUTO_FREE char *chain = joined_with(&names, " < ");
	AUTO_FREE char *reason = brief_wait(profile_string(tasks, key->reason));
	AUTO_FREE char *location =
		place_location(place_table_get(lines, key->own_line ?: key->line));
	text_table_cell(table, as_average(average_tasks(tasks, row->amount)).text);
	text_table_cell(table, as_time(row->amount).text);
	text_table_cell(table, *reason ? reason : states[key->phase]);
	text_table_cell(table, chain);
	text_table_cell(table, location);
}

void put_task_places(struct report *report)
{
	const struct profile *tasks = profile_of_tasks(report->profile);
	bool is_subject = tasks == report->profile;
	if (!tasks || (is_subject && !profile_total(tasks)))
		return;
	fputc('\n', report->out.file);
	if (!profile_total(tasks)) {
		put_paragraph(&report->out, "Tasks: none %s",
			      view_filters(&tasks->view) ? "match these filters" : "were found");
		return;
	}
	AUTO(place_table_deinit) struct place_table lines, functions;
	place_table_init(&lines, &tasks->catalog, true);
	place_table_init(&functions, &tasks->catalog, false);
	AUTO(table_deinit) struct table tally = tally_places(tasks, &lines, &functions);
	AUTO_ARRAY tallied_list ranked = tally_ranked(&tally);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Average", COLUMN_NUMBER);
	text_table_column(&table, "Time", COLUMN_NUMBER);
	text_table_column(&table, "State", COLUMN_TEXT);
	text_table_column(&table, group_title(tasks->view.group), COLUMN_TEXT);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	size_t shown = MIN(ranked.count,
			   report_limit(report, is_subject ? PLACE_ROWS_OF_TASKS : PLACE_ROWS));
	for (size_t i = 0; i < shown; i++)
		add_place(&table, tasks, &lines, &functions, &ranked.items[i]);

	AUTO_FREE char *average = average_remark(tasks, profile_total(tasks));
	put_paragraph(&report->out, "Tasks: %s%s%s", average,
		      !is_subject && tasks->range_rounded
			      ? ", in the windows that the range touches"
			      : "",
		      is_subject ? "" : "; --metric tasks shows their stacks");
	put_text_table(&report->out, &table);
	put_remainder(report, ranked.count, shown, "place");
}

void put_loop_blocks(struct report *report)
{
	const struct profile *threads = profile_of_threads(report->profile);
	if (!threads || !table_count(&threads->loop_blocks))
		return;
	AUTO_ARRAY blocking_place_list places = rank_blocking_places(threads);
	AUTO(text_table_deinit) struct text_table table = {0};
	static const char *const numbers[] = {"Blocked", "Times", "Longest", "At"};
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		text_table_column(&table, numbers[i], COLUMN_NUMBER);
	add_name_columns(&table, report);
	text_table_column(&table, "State", COLUMN_TEXT);
	size_t shown = MIN(places.count, report_limit(report, BLOCK_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct blocking_place *place = &places.items[i];
		AUTO_FREE char *state = state_label(&threads->catalog, &place->longest);
		text_table_cell(&table, as_time(place->totals.usec).text);
		text_table_cell(&table, as_count(place->totals.count).text);
		text_table_cell(&table, as_time((uint64_t)place->totals.longest_usec).text);
		text_table_cell(&table, as_instant(place->totals.longest_ts_usec).text);
		text_table_cell(&table,
				place_of_frame(&threads->catalog, place->frame, false).function);
		add_location_cell(&table, threads, place->frame);
		text_table_cell(&table, state);
	}
	struct block_totals all = total_loop_blocks(threads);
	fputc('\n', report->out.file);
	put_paragraph(
		&report->out,
		"An event loop was blocked %s time%s, for %s in all; its other tasks could not run",
		as_count(all.count).text, plural(all.count), as_time(all.usec).text);
	put_text_table(&report->out, &table);
	put_remainder(report, places.count, shown, "place");
}
