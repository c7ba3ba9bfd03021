#include "top/compose.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/fit.h"
#include "top/keys.h"
#include "top/tables.h"

#include <inttypes.h>
#include <string.h>

/* The least height at which each part is shown. */
enum {
	HEIGHT_FOR_HEADINGS = 3,
	HEIGHT_FOR_TITLE = 4,
	HEIGHT_FOR_FOOTER = 5,
	HEIGHT_FOR_MEASURES = 7,
	HEIGHT_FOR_SUMMARY = 10,
	HEIGHT_FOR_CALLERS = 12,
};

enum { MOST_CALLER_LINES = 11, MOST_MESSAGE_LINES = 3, EPILOGUE_ROWS = 10 };

static const char legend[] =
	"Figures cover the last 5 seconds. 100% is one thread for all of that time.\n"
	"Self is spent in the function itself; Total includes what it calls.\n"
	"In heap mode, Live is what has not been freed yet, however old.\n"
	"A caller is followed by its own callers, as far as they are always the same.\n"
	"\n";

static char *command_line(const struct run *run)
{
	char *line = xasprintf("%d", run->pid);
	array_for_each (word, &run->command) {
		AUTO_FREE char *start = line;
		line = xasprintf("%s %s", start, *word);
	}
	return line;
}

static void put_title(struct sheet *sheet, const struct panel *panel)
{
	const struct slice *slice = panel->picture.slice;
	int64_t seconds = panel->picture.elapsed_usec / USEC_PER_SEC;
	AUTO_FREE char *command = command_line(&slice->run);
	AUTO_FREE char *state =
		xasprintf("  %s%s, last %.1f s of %" PRId64 ":%02" PRId64,
			  panel->paused ? "PAUSED  " : "", mode_words[slice->run.mode],
			  (double)slice->duration_usec / USEC_PER_SEC, seconds / 60, seconds % 60);
	sheet_add_line(sheet, STYLE_BOLD);
	if (sheet->width > 2 * text_width(state) || !panel->paused)
		sheet_put_cell(sheet, command,
			       MAX(sheet->width - text_width(state), sheet->width / 2), fit_start);
	sheet_put(sheet, "%s", state);
}

static void put_scope(struct sheet *sheet, const struct panel *panel)
{
	const struct run *run = &panel->picture.slice->run;
	const struct query *query = &panel->query;
	uint32_t count = table_count(&run->threads);
	if (!query->pid) {
		sheet_put(sheet, "%s thread%s", as_count(count).text, plural(count));
		return;
	}
	sheet_put(sheet, "Only thread %d", query->tid);
	for (thread_id id = 1; id <= count; id++)
		if (run_thread(run, id)->pid == query->pid &&
		    run_thread(run, id)->tid == query->tid)
			sheet_put(sheet, " (%s)", run_thread(run, id)->name);
}

static void put_totals(struct sheet *sheet, const struct panel *panel)
{
	const struct slice *slice = panel->picture.slice;
	sheet_add_line(sheet, STYLE_PLAIN);
	put_scope(sheet, panel);
	for (enum measure measure = panel->first_measure; measure <= panel->last_measure; measure++)
		sheet_put(sheet, "   %s %s", measure_titles[measure],
			  as_measure(slice, measure, query_total(slice, &panel->query, measure))
				  .text);
	if (panel->picture.resident_bytes)
		sheet_put(sheet, "   Resident %s", as_bytes(panel->picture.resident_bytes).text);
}

static void put_quality(struct sheet *sheet, const struct slice *slice)
{
	const uint64_t *totals = slice->run.stats.totals;
	uint64_t duration = (uint64_t)slice->duration_usec;
	uint64_t lost = totals[STAT_PERF_LOST] + totals[STAT_HEAP_DROPPED];
	sheet_add_line(sheet, STYLE_PLAIN);
	if (!duration)
		return;
	if (slice->run.mode != MODE_HEAP) {
		double asked = (double)USEC_PER_SEC / (double)slice->run.interval_usec;
		double achieved = (double)totals[STAT_TICKS] * USEC_PER_SEC / (double)duration;
		int digits = asked < 10 ? 2 : 0;
		sheet_put(sheet, "%.*f of %.*f Hz   ", digits, achieved, digits, asked);
	}
	sheet_put(sheet, "Stopped %s/s   sprof CPU %s",
		  as_time(totals[STAT_STOP_USEC] * USEC_PER_SEC / duration).text,
		  as_share(totals[STAT_PROFILER_CPU_USEC], duration).text);
	if (totals[STAT_STACKS_TRUNCATED])
		sheet_put(sheet, "   %s truncated", as_count(totals[STAT_STACKS_TRUNCATED]).text);
	if (lost)
		sheet_put(sheet, "   %s lost", as_count(lost).text);
}

static void put_message(struct sheet *sheet, const char *text, size_t lines)
{
	for (; text && *text && lines > 0; lines--) {
		size_t size = fitting_size(text, sheet->width);
		const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
		size = space && lines > 1 ? (size_t)(space - text) : size;
		sheet_add_line(sheet, STYLE_WARNING);
		sheet_put(sheet, "%.*s", (int)size, text);
		text += size + strspn(text + size, " ");
	}
}

static void put_asides(struct sheet *sheet, const struct news *news)
{
	sheet_add_line(sheet, STYLE_PLAIN);
	if (news->output_bytes)
		sheet_put(sheet, "%s of output held until exit   ",
			  as_bytes(news->output_bytes).text);
	if (news->recording_path)
		sheet_put(sheet, "Recording to %s", news->recording_path);
}

static const char *why_empty(const struct panel *panel)
{
	const struct slice *slice = panel->picture.slice;
	if (!slice->duration_usec)
		return "Sampling...";
	if (panel->filter[0])
		return "Nothing matches the filter; Esc drops it.";
	if (panel->query.pid)
		return "Nothing from this thread lately; Esc goes back.";
	if (slice->run.mode == MODE_HEAP)
		return "No sampled allocation; a smaller --heap-interval sees smaller heaps.";
	return slice->run.mode == MODE_WALL ? "No samples lately."
					    : "No samples lately; --mode wall also sees waiting.";
}

static void put_blank_lines(struct sheet *sheet, size_t end)
{
	while (sheet->lines.count < end)
		sheet_add_line(sheet, STYLE_PLAIN);
}

static void put_rows(struct sheet *sheet, size_t end, struct panel *panel)
{
	panel_scroll(panel, end - sheet->lines.count);
	if (panel->standings.count == 0) {
		sheet_add_line(sheet, STYLE_PLAIN);
		sheet_put(sheet, "%s", why_empty(panel));
	}
	for (size_t i = panel->first_shown; i < panel->standings.count && sheet->lines.count < end;
	     i++)
		put_standing(sheet, panel, &panel->standings.items[i],
			     i == panel->selected ? STYLE_SELECTED : STYLE_PLAIN);
	put_blank_lines(sheet, end);
}

static void put_lists(struct sheet *sheet, size_t height, size_t end, struct panel *panel)
{
	size_t caller_lines = 0;
	if (height >= HEIGHT_FOR_CALLERS && panel->shows_callers &&
	    panel->listing == LISTING_FUNCTIONS && panel_selection(panel))
		caller_lines = MIN(height / 4, MOST_CALLER_LINES);
	if (height >= HEIGHT_FOR_HEADINGS)
		put_headings(sheet, panel, height >= HEIGHT_FOR_MEASURES);
	put_rows(sheet, MAX(end - caller_lines, sheet->lines.count + 1), panel);
	if (caller_lines && sheet->lines.count < end)
		put_caller_pane(sheet, panel, end - sheet->lines.count);
}

static void put_text(struct sheet *sheet, size_t end, const char *text)
{
	for (int size; *text && sheet->lines.count < end; text += size + 1) {
		size = (int)strcspn(text, "\n");
		sheet_add_line(sheet, STYLE_PLAIN);
		sheet_put(sheet, "%.*s", size, text);
	}
}

static void put_footer(struct sheet *sheet, const struct panel *panel)
{
	sheet_add_line(sheet, STYLE_HEADING);
	if (panel->typing)
		sheet_put(sheet, "Filter: %s_   Enter keeps it, Esc drops it", panel->filter);
	else if (panel->filter[0] && !panel->shows_help)
		sheet_put(sheet, "Filter: %s   Esc drop  %s", panel->filter, keys_hint(panel));
	else
		sheet_put(sheet, "%s", keys_hint(panel));
}

void compose_screen(struct sheet *sheet, size_t height, struct panel *panel,
		    const struct news *news)
{
	size_t end = height - (height >= HEIGHT_FOR_FOOTER);
	if (height >= HEIGHT_FOR_TITLE)
		put_title(sheet, panel);
	if (panel->shows_help) {
		put_text(sheet, end, height > 2 * HEIGHT_FOR_SUMMARY ? legend : "");
		put_text(sheet, end, keys_help);
	} else {
		if (height >= HEIGHT_FOR_SUMMARY) {
			put_totals(sheet, panel);
			put_quality(sheet, panel->picture.slice);
			put_asides(sheet, news);
		}
		put_message(sheet, news->message,
			    MIN(height / HEIGHT_FOR_MEASURES, MOST_MESSAGE_LINES));
		put_lists(sheet, height, end, panel);
	}
	put_blank_lines(sheet, end);
	if (end < height)
		put_footer(sheet, panel);
}

void compose_epilogue(struct sheet *sheet, const struct panel *panel)
{
	if (panel->standings.count == 0)
		return;
	sheet_add_line(sheet, STYLE_PLAIN);
	put_title(sheet, panel);
	put_totals(sheet, panel);
	put_quality(sheet, panel->picture.slice);
	put_headings(sheet, panel, true);
	for (size_t i = 0; i < MIN(panel->standings.count, EPILOGUE_ROWS); i++)
		put_standing(sheet, panel, &panel->standings.items[i], STYLE_PLAIN);
}
