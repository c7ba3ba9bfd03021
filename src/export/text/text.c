/* The text format: its heading, and which parts follow in what order. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

#include <string.h>

enum { SPLIT_THREADS = 20 };

static char *metric_title(const struct profile *profile)
{
	switch (profile->view.metric) {
	case METRIC_RSS:
		return xstrdup("Growth of resident memory");
	case METRIC_PEAK:
		return xasprintf("Heap at its peak (%s)", as_instant(profile->peak_usec).text);
	case METRIC_LIVE:
		return xasprintf("Heap still live at %s", as_instant(profile->end_usec).text);
	case METRIC_ALLOC:
		return xstrdup("Allocated");
	default:
		return xstrdup("Sampled");
	}
}

/* Running and waiting get separate sections wherever the samples have a state. */
static void put_states(struct report *report, section_writer *write, struct scope scope,
		       const char *thread)
{
	static const char *const titles[] = {"Running", "Waiting"};
	const struct profile *profile = report->profile, *baseline = report->document->baseline;
	bool apart = !profile_counts_bytes(profile) && !profile->runs_without_stacks &&
		     !(baseline && baseline->runs_without_stacks);
	AUTO_FREE char *metric = metric_title(profile);
	for (int state = 0; state < (apart ? STATE_COUNT : 1); state++) {
		scope.state = apart ? state : ANY_STATE;
		AUTO_FREE char *title = xasprintf("%s%s%s", apart ? titles[state] : metric,
						  thread ? " in " : "", thread ? thread : "");
		struct section section = {scope, title, scope_total(&scope, profile)};
		if (section.total || (baseline && scope_total(&scope, baseline)))
			write(report, &section);
	}
}

/* Two recordings have no tids in common, so their threads are paired by name. */
static void put_threads_by_name(struct report *report, section_writer *write)
{
	AUTO(interner_deinit) struct interner names = {0};
	const struct profile *both[] = {report->profile, report->document->baseline};
	for (size_t i = 0; i < COUNT_OF(both); i++) {
		AUTO_ARRAY thread_cost_list threads = rank_threads(both[i]);
		array_for_each (cost, &threads) {
			const char *name = profile_string(
				both[i], profile_thread(both[i], cost->thread)->name);
			interner_add(&names, name, strlen(name));
		}
	}
	size_t shown = MIN(interner_count(&names), MAX(report_limit(report, 0), SPLIT_THREADS));
	for (uint32_t id = 1; id <= shown; id++) {
		const char *name = interner_get(&names, id)->bytes;
		put_states(report, write, (struct scope){.thread_name = name}, name);
	}
	put_remainder(report, interner_count(&names), shown, "thread");
}

static void put_each_thread(struct report *report, section_writer *write)
{
	AUTO_ARRAY thread_cost_list threads = rank_threads(report->profile);
	size_t shown = MIN(threads.count, MAX(report_limit(report, 0), SPLIT_THREADS));
	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *label = thread_label(report->profile, threads.items[i].thread);
		put_states(report, write, (struct scope){.thread = threads.items[i].thread}, label);
	}
	put_remainder(report, threads.count, shown, "thread");
}

static void put_sections(struct report *report, section_writer *write)
{
	if (!report->profile->view.split_threads)
		put_states(report, write, (struct scope){0}, NULL);
	else if (report->document->baseline)
		put_threads_by_name(report, write);
	else
		put_each_thread(report, write);
}

static char *how_sampled(const struct profile *profile)
{
	static const char *const clocks[] = {[MODE_WALL] = "wall time",
					     [MODE_CPU] = "CPU time",
					     [MODE_GIL] = "time with the GIL"};
	if (profile->mode == MODE_HEAP)
		return xasprintf("heap sampled every %s on average",
				 as_bytes((uint64_t)profile->heap_interval_bytes).text);
	if (profile->intervals_differ)
		return xasprintf("%s sampled at different intervals", clocks[profile->mode]);
	return xasprintf("%s sampled every %s", clocks[profile->mode],
			 as_time((uint64_t)profile->interval_usec).text);
}

static void put_filters(const struct text_output *out, const struct profile *profile)
{
	const struct view *view = &profile->view;
	if (view->thread)
		put_paragraph(out, "Only thread %s", view->thread);
	if (view->state != ANY_STATE)
		put_paragraph(out, "Only while %s", state_words[view->state]);
	if (view_has_range(view))
		put_paragraph(out, "Only from %s to %s%s", as_instant(profile->start_usec).text,
			      as_instant(profile->end_usec).text,
			      profile->range_rounded ? ", rounded to windows" : "");
}

static void put_heading(const struct text_output *out, const struct profile *profile,
			const char *role)
{
	AUTO_FREE char *title = profile_title(profile);
	AUTO_FREE char *how = how_sampled(profile);
	AUTO_FREE char *source =
		profile->run_count != 1		   ? xasprintf("%zu runs, ", profile->run_count)
		: profile->command && profile->pid ? xasprintf("pid %d, ", profile->pid)
						   : xstrdup("");
	put_line(out, "%s%s", role, title);
	put_paragraph(out, "%s%s, %s", source, as_time((uint64_t)profile->recorded_usec).text, how);
	put_filters(out, profile);
}

static bool check_options(const struct report *report, struct error *error)
{
	const struct report_options *options = &report->document->report;
	const struct profile *profile = report->profile, *baseline = report->document->baseline;
	const char *option = options->tree		   ? "--tree"
			     : options->callers		   ? "--callers"
			     : profile->view.split_threads ? "--split-threads"
							   : NULL;
	if (option && (profile->runs_without_stacks || (baseline && baseline->runs_without_stacks)))
		return error_set(error,
				 "%s needs stacks, and the stream holds only totals for each "
				 "frame; leave it out",
				 option);
	if (options->callers && profile_total(profile) && !callers_match(report))
		return error_set(error, "no function matches --callers %s; sprof report lists them",
				 options->callers);
	return true;
}

static void put_heap_totals(const struct report *report)
{
	const struct cost *totals = report->profile->totals;
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Heap, by --metric: peak %s, live %s, alloc %s",
		      as_bytes(totals[METRIC_PEAK].amount).text,
		      as_bytes(totals[METRIC_LIVE].amount).text,
		      as_bytes(totals[METRIC_ALLOC].amount).text);
}

/* Resident memory comes first with --metric rss, and otherwise last if it was recorded. */
static void put_summary(struct report *report)
{
	const struct view *view = &report->profile->view;
	if (view->metric == METRIC_RSS) {
		put_resident_memory(report);
		put_jumps(report);
	} else if (metric_is_heap(view->metric)) {
		put_heap_totals(report);
	}
	put_sections(report, put_functions);
	put_threads(report);
	if (view->metric != METRIC_RSS)
		put_resident_memory(report);
	if (view->metric == METRIC_SAMPLES && view->state == ANY_STATE)
		put_jumps(report);
}

static void report_deinit(struct report *report)
{
	function_table_deinit(&report->functions);
}

bool write_text(FILE *file, const struct document *document, struct error *error)
{
	const struct profile *profile = document->profile;
	AUTO(report_deinit)
	struct report report = {{file, document->report.width}, profile, .document = document};
	function_table_init(&report.functions, profile, 0);
	if (!check_options(&report, error))
		return false;

	if (document->baseline)
		put_heading(&report.out, document->baseline, "Before: ");
	put_heading(&report.out, profile, document->baseline ? "After: " : "");
	if (!profile_total(profile)) {
		fputc('\n', file);
		put_paragraph(&report.out, "No %s%s.", what_is_counted(profile),
			      view_filters(&profile->view) ? " to match these filters" : "");
	}
	if (document->baseline)
		put_sections(&report, put_changes);
	else if (document->report.tree)
		put_sections(&report, put_tree);
	else if (document->report.callers)
		put_sections(&report, put_callers);
	else
		put_summary(&report);
	put_quality(&report);
	return true;
}
