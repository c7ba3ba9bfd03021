#include "export/text/report.h"

#include "analysis/function_search.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/utf8.h"
#include "export/remarks.h"
#include "export/text/fit.h"

#include <limits.h>

enum { MATCHES = 5 };

const char *cpu_title(const struct report *report)
{
	if (profile_counts_tasks(report->profile))
		return "Running";
	return report->shows_queued || report->profile->view.phases == ONLY_CPU ? "On CPU"
										: "Running";
}

const char *queued_title(const struct report *report)
{
	return profile_counts_tasks(report->profile) ? "Ready" : "Queued";
}

/* To follow "of all". */
static const char *time_noun(const struct profile *profile)
{
	if (profile_counts_bytes(profile))
		return "";
	return profile_counts_tasks(profile) ? " task time" : " thread time";
}

size_t report_limit(const struct report *report, size_t usual)
{
	return report->document->report.limit ?: usual;
}

static const char *plural_of(const char *noun, size_t count)
{
	return count != 1 && (ends_with(noun, "s") || ends_with(noun, "ch")) ? "es" : plural(count);
}

void put_remainder(const struct report *report, size_t count, size_t shown, const char *noun)
{
	if (count > shown)
		put_paragraph(&report->out, "  and %s more %s%s; --limit shows more",
			      as_count(count - shown).text, noun, plural_of(noun, count - shown));
}

const char *row_noun(const struct report *report)
{
	const struct view *view = &report->profile->view;
	return view->lines && view->group == GROUP_FUNCTION ? "line" : group_words[view->group];
}

void add_name_columns(struct text_table *table, const struct report *report)
{
	enum group_by group = report->profile->view.group;
	text_table_column(table, group_title(group),
			  group == GROUP_FILE ? COLUMN_LOCATION : COLUMN_FUNCTION);
	text_table_column(table, "Location", COLUMN_LOCATION);
}

void add_amount_cell(struct text_table *table, const struct profile *profile, uint64_t amount)
{
	text_table_cell(table, as_amount_or_dash(profile, amount).text);
}

void add_location_cell(struct text_table *table, const struct profile *profile, frame_id frame)
{
	struct place place = place_of_frame(&profile->catalog, frame, true);
	AUTO_FREE char *location = place_location(&place);
	/* The name of a group may say it all. */
	if (profile->view.group != GROUP_FUNCTION && strcmp(location, place.function) == 0)
		*location = '\0';
	text_table_cell(table, location);
}

void put_section_title(struct report *report, const struct section *section)
{
	const struct profile *profile = report->profile;
	fputc('\n', report->out.file);
	struct number_text amount = as_amount(profile, section->total);
	AUTO_FREE char *average = profile_counts_tasks(profile) && section->total
					  ? average_remark(profile, section->total)
					  : xstrdup("");
	const char *separator = *average ? "; " : "";
	if (section->total == profile_total(profile))
		put_paragraph(&report->out, "%s: %s%s%s", section->title, amount.text, separator,
			      average);
	else
		put_paragraph(&report->out, "%s: %s, %s of all%s%s%s", section->title, amount.text,
			      as_share(section->total, profile_total(profile)).text,
			      time_noun(profile), separator, average);
}

rank_list report_find_functions(struct report *report, const struct scope *scope)
{
	return find_functions(report->profile, scope, &report->whole_functions,
			      report_function(&report->document->report));
}

size_t matches_to_show(const struct report *report, size_t count)
{
	return MIN(count, MAX(report_limit(report, 0), MATCHES));
}

void put_function_heading(const struct report *report, const struct rank *function,
			  const struct section *section)
{
	const struct profile *profile = report->profile;
	struct place place = place_of_frame(&profile->catalog, function->frame, true);
	AUTO_FREE char *name = fit_function(place.function, report->out.width ?: INT_MAX);
	AUTO_FREE char *file = utf8_printable(place_file(&place));
	fputc('\n', report->out.file);
	put_paragraph(
		&report->out, "%s%s%s%s: %s%s in total (%s%s%s), %s in itself", name,
		*file ? " (" : "", file, *file ? ")" : "",
		function->total_is_bound ? "at most " : "",
		as_amount(profile, rank_total(function)).text,
		as_share(rank_total(function), section ? section->total : profile_total(profile))
			.text,
		section || profile_counts_bytes(profile) ? "" : " of all",
		section ? "" : time_noun(profile),
		rank_self(function) ? as_amount(profile, rank_self(function)).text : "none");
}
