/* The longest unbroken stretches inside a function: when, how long, and in what. */
#include "analysis/stretches.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "code/ownership.h"
#include "export/text/parts.h"

enum {
	STRETCH_ROWS = 5,
	PART_ROWS = 12,
	FRAMES_SHOWN_WHOLE = 12,
	FRAMES_AT_EACH_END = 4,
	/* A part is listed from this many samples on, and from this fraction of its stretch. */
	FEWEST_SAMPLES_OF_PART = 10,
	PART_DIVISOR = 200,
	/* A stretch is in a phase alone if the others have less than this fraction. */
	PHASE_DIVISOR = 10,
};

/* "waiting in read", or "70 ms running, 30 ms queued". */
static char *describe_phases(const struct profile *profile, const struct stretch_summary *summary)
{
	static const char *const names[PHASE_COUNT] = {
		[PHASE_CPU] = "running", [PHASE_WAITING] = "waiting", [PHASE_QUEUED] = "queued"};
	const uint64_t *usec = summary->phase_usec;
	uint64_t all = usec[PHASE_CPU] + usec[PHASE_WAITING] + usec[PHASE_QUEUED];
	char *text = xstrdup("");
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		if (!usec[phase] || usec[phase] < all / PHASE_DIVISOR)
			continue;
		bool alone = all - usec[phase] < all / PHASE_DIVISOR;
		bool in_call = phase == PHASE_WAITING && summary->syscall;
		AUTO_FREE char *start = text;
		text = xasprintf("%s%s%s%s%s%s%s", start, *start ? ", " : "",
				 alone ? "" : as_time(usec[phase]).text, alone ? "" : " ",
				 names[phase], in_call ? " in " : "",
				 in_call ? profile_string(profile, summary->syscall) : "");
	}
	return text;
}

/* The times are rounded outwards, so that they serve as --from and --to. */
static char *describe_time(const struct stretch *stretch)
{
	return xasprintf("%s from %s to %s", as_time((uint64_t)stretch_length(stretch)).text,
			 as_instant(stretch->start_usec).text,
			 as_instant(roundup(stretch->end_usec, USEC_PER_MSEC)).text);
}

/* From the leaf to the function's caller; if deep, both ends and the user's nearest frame. */
static void put_stack(const struct report *report, const struct stretch_summary *summary)
{
	const struct catalog *catalog = &report->profile->catalog;
	uint32_t depth = MIN(summary->stack.depth, summary->function_at + 2), skipped = 0;
	frame_id own = nearest_own_frame(catalog, summary->stack);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Mostly in", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	for (uint32_t i = 0; i < depth; i++) {
		frame_id frame = summary->stack.frames[i];
		if (depth > FRAMES_SHOWN_WHOLE && i >= FRAMES_AT_EACH_END &&
		    depth - i > FRAMES_AT_EACH_END && frame != own) {
			skipped++;
			continue;
		}
		own = frame == own ? 0 : own;
		if (skipped) {
			text_table_cellf(&table, "  (%u more)", skipped);
			text_table_cell(&table, "");
		}
		skipped = 0;
		text_table_cellf(&table, "%s%s", i ? "  " : "",
				 place_of_frame(catalog, frame, false).function);
		add_location_cell(&table, report->profile, frame);
	}
	put_text_table(&report->out, &table);
}

/* "rebuild > compute": what the function called, and the innermost own frame below that. */
static char *describe_calls(const struct catalog *catalog, const struct stretch_summary *summary)
{
	struct stack below = {summary->stack.frames, MAX(summary->function_at, 1), false};
	frame_id callee = below.frames[below.depth - 1],
		 inner = nearest_own_frame(catalog, below) ?: callee;
	const char *name = place_of_frame(catalog, callee, false).function;
	return inner == callee
		       ? xstrdup(name)
		       : xasprintf("%s > %s", name, place_of_frame(catalog, inner, false).function);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->start_usec,
		       ((const struct stretch *)right)->start_usec);
}

/* Returns false if the stretch has no two long parts. */
static bool put_parts(struct report *report, const struct stretch_search *search,
		      const struct stretch *stretch)
{
	const struct profile *profile = report->profile;
	AUTO_ARRAY stretch_list parts = divide_stretch(search, stretch);
	int64_t least_usec = MAX(FEWEST_SAMPLES_OF_PART * profile->interval_usec,
				 stretch_length(stretch) / PART_DIVISOR);
	size_t count = 0;
	while (count < parts.count && stretch_length(&parts.items[count]) >= least_usec)
		count++;
	if (count < 2)
		return false;
	parts.count = MIN(count, MAX(report_limit(report, 0), PART_ROWS));
	array_sort(&parts, by_start);

	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Its longest parts", COLUMN_NUMBER);
	text_table_column(&table, "State", COLUMN_TEXT);
	text_table_column(&table, "Mostly in", COLUMN_FUNCTION);
	text_table_column(&table, "From", COLUMN_LOCATION);
	array_for_each (part, &parts) {
		struct stretch_summary summary = summarize_stretch(search, part);
		AUTO_FREE char *calls = describe_calls(&profile->catalog, &summary);
		AUTO_FREE char *time = describe_time(part);
		AUTO_FREE char *phases = describe_phases(profile, &summary);
		text_table_cell(&table, time);
		text_table_cell(&table, phases);
		text_table_cell(&table, calls);
		add_location_cell(&table, profile, summary.stack.frames[summary.function_at]);
	}
	put_text_table(&report->out, &table);
	put_remainder(report, count, parts.count, "part");
	return true;
}

static void put_stretch(struct report *report, const struct stretch_search *search,
			const struct stretch *stretch)
{
	struct stretch_summary summary = summarize_stretch(search, stretch);
	AUTO_FREE char *time = describe_time(stretch);
	AUTO_FREE char *thread = thread_label(report->profile, stretch->thread);
	AUTO_FREE char *phases = describe_phases(report->profile, &summary);
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s in %s: %s", time, thread, phases);
	if (!put_parts(report, search, stretch))
		put_stack(report, &summary);
}

static void put_function(struct report *report, const struct rank *function)
{
	AUTO(stretch_search_deinit)
	struct stretch_search search = {report->profile, &report->whole_functions,
					.function = function->place};
	stretch_search_run(&search);
	const stretch_list *stretches = &search.stretches;
	put_function_heading(report, function, NULL);
	if (stretches->count)
		put_paragraph(
			&report->out, "%s unbroken stretch%s in it; the median is %s",
			as_count(stretches->count).text, stretches->count == 1 ? "" : "es",
			as_time((uint64_t)stretch_length(&stretches->items[stretches->count / 2]))
				.text);
	if (search.untimed_usec)
		put_paragraph(&report->out, "%s of it has no sample times, and is left out",
			      as_time(search.untimed_usec).text);
	size_t shown = MIN(stretches->count, report_limit(report, STRETCH_ROWS));
	for (size_t i = 0; i < shown; i++)
		put_stretch(report, &search, &stretches->items[i]);
	put_remainder(report, stretches->count, shown, "stretch");
}

void put_longest(struct report *report)
{
	AUTO_ARRAY rank_list found = report_find_functions(report, &EVERYTHING);
	size_t shown = matches_to_show(report, found.count);
	for (size_t i = 0; i < shown; i++)
		put_function(report, &found.items[i]);
	put_remainder(report, found.count, shown, "matching function");
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Calls with no sample between them count as one stretch.%s",
		      report->profile->mode == MODE_WALL
			      ? ""
			      : " Only --mode wall sees waits; here a wait ends a stretch.");
}
