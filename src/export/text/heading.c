/* The opening lines: what was sampled and how, the filters, and warnings. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/parts.h"

static char *how_sampled(const struct profile *profile)
{
	static const char *const clocks[] = {[MODE_WALL] = "wall time",
					     [MODE_CPU] = "CPU time",
					     [MODE_GIL] = "time with the GIL"};
	if (profile->mode == MODE_HEAP)
		return xasprintf("heap sampled every %s on average",
				 as_bytes((uint64_t)profile->heap_interval_bytes).text);
	const char *clock =
		profile_counts_tasks(profile) ? "wall time of tasks" : clocks[profile->mode];
	if (profile->intervals_differ)
		return xasprintf("%s sampled at different intervals", clock);
	return xasprintf("%s sampled every %s", clock,
			 as_time((uint64_t)profile->interval_usec).text);
}

/* Takes over the list. */
static void put_paragraphs(const struct text_output *out, word_list remarks)
{
	array_for_each (remark, &remarks)
		put_paragraph(out, "%s", *remark);
	word_list_deinit(&remarks);
}

/* Ends with a separator, unless it is empty. */
static char *what_was_sampled(const struct profile *profile)
{
	uint32_t processes = table_count(&profile->processes);
	if (profile->run_count != 1)
		return xasprintf("%zu runs, ", profile->run_count);
	if (profile->command && profile->pid)
		return xasprintf("pid %d, ", profile->pid);
	if (profile->command && processes && !view_filters(&profile->view))
		return xasprintf("%s process%s, ", as_count(processes).text,
				 processes == 1 ? "" : "es");
	return xstrdup("");
}

static void put_remarks(const struct text_output *out, const struct profile *profile)
{
	const char *when = view_filters(&profile->view) ? WHOLE_RECORDING : "";
	AUTO_FREE char *usage = usage_remark(&profile->stats, profile->mode, when);
	AUTO_FREE char *starvation = profile_starvation_remark(profile, when);
	AUTO_FREE char *throttling = throttling_remark(&profile->stats, when);
	AUTO_FREE char *signal = signal_remark(profile);
	const char *const remarks[] = {signal, usage, starvation, throttling};
	for (size_t i = 0; i < COUNT_OF(remarks); i++)
		if (remarks[i])
			put_paragraph(out, "%s", remarks[i]);
	put_paragraphs(out, unnamed_remarks(profile));
}

void put_heading(const struct text_output *out, const struct profile *profile, const char *role)
{
	AUTO_FREE char *title = profile_title(profile);
	AUTO_FREE char *how = how_sampled(profile);
	AUTO_FREE char *source = what_was_sampled(profile);
	put_line(out, "%s%s", role, title);
	if (profile->recorded_usec)
		put_paragraph(out, "%s%s, %s", source,
			      as_time((uint64_t)profile->recorded_usec).text, how);
	else
		put_paragraph(out, "%s%s", source, how);
	put_paragraphs(out, view_remarks(profile));
	put_remarks(out, profile);
}
