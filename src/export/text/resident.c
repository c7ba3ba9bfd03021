/* Resident memory: a chart over time, and what became of its growth. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/parts.h"
#include "export/text/stack_rows.h"

#include <langinfo.h>
#include <string.h>

enum {
	CHART_ROWS = 6,
	CHART_COLUMNS = 66,
	FEWEST_COLUMNS = 8,
	AXIS_WIDTH = 12,
	EIGHTHS = 8,
	GIVER_ROWS = 3,
};

/* The most that was resident during each column's time, so that no spike falls between two. */
static void fill_columns(const struct profile *profile, uint64_t *columns, int count)
{
	const struct timeline *timeline = &profile->timeline;
	__int128 length = MAX(profile->end_usec - profile->start_usec, 1);
	size_t next = 0;
	uint64_t level = 0;
	for (int i = 0; i < count; i++) {
		int64_t start = profile->start_usec + (int64_t)(length * i / count);
		int64_t end = i + 1 < count
				      ? profile->start_usec + (int64_t)(length * (i + 1) / count)
				      : END_OF_TIME;
		columns[i] = level;
		for (; next < timeline->levels.count && timeline->levels.items[next].ts_usec < end;
		     next++) {
			level = resident_bytes(&timeline->levels.items[next]);
			columns[i] = timeline->levels.items[next].ts_usec <= start
					     ? level
					     : MAX(columns[i], level);
		}
	}
}

static void put_chart(const struct report *report, uint64_t highest)
{
	static const char *const blocks[] = {" ",      "\u2581", "\u2582", "\u2583", "\u2584",
					     "\u2585", "\u2586", "\u2587", "\u2588"};
	static const char *const ascii[] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};
	const char *const *glyphs = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : ascii;
	const struct text_output *out = &report->out;
	int count = out->width ? MAX(MIN(out->width - AXIS_WIDTH, CHART_COLUMNS), FEWEST_COLUMNS)
			       : CHART_COLUMNS;
	uint64_t columns[CHART_COLUMNS];
	fill_columns(report->profile, columns, count);

	for (int row = CHART_ROWS - 1; row >= 0; row--) {
		char bars[CHART_COLUMNS * sizeof "\u2588"] = "", *end = bars;
		for (int i = 0; i < count; i++) {
			int height = (int)howmany((__uint128_t)columns[i] * CHART_ROWS * EIGHTHS,
						  highest);
			end = stpcpy(end, glyphs[MAX(MIN(height - row * EIGHTHS, EIGHTHS), 0)]);
		}
		struct number_text label = as_bytes(row ? highest : 0);
		put_line(out, "%*s |%s", AXIS_WIDTH - 2, row % (CHART_ROWS - 1) ? "" : label.text,
			 bars);
	}
	struct number_text start = as_instant(report->profile->start_usec);
	put_line(out, "%*s%s %*s", AXIS_WIDTH, "", start.text,
		 MAX(count - (int)strlen(start.text) - 1, 0),
		 as_instant(report->profile->end_usec).text);
}

void put_first_touch_remark(const struct report *report)
{
	if (report->profile->stats.totals[STAT_FAULT_SAMPLES] && profile_total(report->profile))
		put_paragraph(&report->out,
			      "A page counts for the code that touched it first. An allocator may "
			      "reuse it for other code; --mode heap shows who keeps the blocks.");
}

/* Without --limit, those under 1% of all that was touched are left out. */
void put_given_back(struct report *report)
{
	const struct resident_totals *resident = &report->profile->resident;
	size_t shown = MIN(resident->givers.count, report_limit(report, GIVER_ROWS));
	while (!report_limit(report, 0) && shown > 0 &&
	       resident->givers.items[shown - 1].bytes < resident->touched / 100)
		shown--;
	if (!shown)
		return;
	AUTO(text_table_deinit) struct text_table table = {0};
	add_stack_columns(&table, "In all (at once)");
	for (size_t i = 0; i < shown; i++) {
		const struct given_back *giver = &resident->givers.items[i];
		AUTO_FREE char *sizes = xasprintf("%s (%s)", as_bytes(giver->bytes).text,
						  as_bytes(giver->most_at_once).text);
		add_stack_rows(&table, report->profile, sizes, giver->stack);
	}
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Given back, or touched again in its place: %s",
		      as_bytes(resident->given_back).text);
	put_text_table(&report->out, &table);
	put_remainder(report, resident->givers.count, shown, "stack");
}

static void put_growth_totals(const struct report *report)
{
	const struct profile *profile = report->profile;
	if (profile->resident.touched)
		put_paragraph(&report->out, "Of its growth, %s stayed and %s was given back%s",
			      as_bytes(profile->totals[METRIC_RSS].amount).text,
			      as_bytes(profile->resident.given_back).text,
			      profile->view.metric == METRIC_RSS ? "" : "; see --metric rss");
}

void put_resident_remarks(const struct report *report)
{
	AUTO(word_list_deinit) word_list remarks = resident_marker_remarks(report->profile);
	AUTO_FREE char *estimate = resident_estimate_remark(report->profile);
	if (estimate)
		put_paragraph(&report->out, "%s", estimate);
	array_for_each (remark, &remarks)
		put_paragraph(&report->out, "%s", *remark);
}

void put_resident_memory(struct report *report)
{
	struct resident_level highest = {0};
	array_for_each (level, &report->profile->timeline.levels)
		if (resident_bytes(level) > resident_bytes(&highest))
			highest = *level;
	if (resident_bytes(&highest)) {
		fputc('\n', report->out.file);
		put_paragraph(&report->out, "Resident memory: at most %s, at %s",
			      as_bytes(resident_bytes(&highest)).text,
			      as_instant(highest.ts_usec).text);
		put_paragraph(&report->out, "  of which %s anonymous, %s file-backed, %s shared",
			      as_bytes(highest.anonymous_bytes).text,
			      as_bytes(highest.file_bytes).text,
			      as_bytes(highest.shared_bytes).text);
		put_chart(report, resident_bytes(&highest));
		put_growth_totals(report);
		if (report->profile->view.metric == METRIC_SAMPLES)
			put_resident_remarks(report);
	}
}
