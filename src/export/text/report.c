#include "export/text/report.h"

#include "base/cleanup.h"

#include <string.h>

const char *cpu_title(const struct report *report)
{
	return report->shows_queued || report->profile->view.phases == ONLY_CPU ? "On CPU"
										: "Running";
}

size_t report_limit(const struct report *report, size_t usual)
{
	return report->document->report.limit ?: usual;
}

static const char *plural_of(const char *noun, size_t count)
{
	return count != 1 && noun[strlen(noun) - 1] == 's' ? "es" : plural(count);
}

void put_remainder(const struct report *report, size_t count, size_t shown, const char *noun)
{
	if (count > shown)
		put_paragraph(&report->out, "  and %s more %s%s; --limit shows more",
			      as_count(count - shown).text, noun, plural_of(noun, count - shown));
}

void add_location_cell(struct text_table *table, const struct profile *profile, frame_id frame)
{
	struct place place = place_of_frame(&profile->catalog, frame, true);
	AUTO_FREE char *location = place_location(&place);
	text_table_cell(table, location);
}

void put_section_title(struct report *report, const struct section *section)
{
	const struct profile *profile = report->profile;
	fputc('\n', report->out.file);
	struct number_text amount = as_amount(profile, section->total);
	if (section->total == profile_total(profile))
		put_paragraph(&report->out, "%s: %s", section->title, amount.text);
	else
		put_paragraph(&report->out, "%s: %s, %s of all%s", section->title, amount.text,
			      as_share(section->total, profile_total(profile)).text,
			      profile_counts_bytes(profile) ? "" : " thread time");
}
