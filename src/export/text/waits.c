/* --waits: each thing that was waited on, with its waiters and its holders. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/parts.h"
#include "export/text/wait_sites.h"
#include "export/wait_names.h"

enum {
	GROUPS = 10,
	IDLE_GROUPS = 3,
	WAITER_ROWS = 3,
	HOLDER_ROWS = 5,
	/* The width of a share and a time, with their gaps. */
	NUMBERS_WIDTH = 22,
};

static void put_numbered(const struct report *report, uint64_t usec, uint64_t whole,
			 const char *text)
{
	put_line(&report->out, "    %6s  %8s  %s", as_share(usec, whole).text, as_time(usec).text,
		 text);
}

static void put_sites(const struct report *report, const struct wait_sites *sites, uint64_t whole)
{
	uint64_t left = sites->usec;
	array_for_each (site, &sites->first) {
		put_numbered(report, site->usec, whole, site->stack);
		if (site->details)
			put_paragraph(&report->out, "%*s%s", NUMBERS_WIDTH + 2, "", site->details);
		left -= site->usec;
	}
	size_t more = sites->count - sites->first.count;
	AUTO_FREE char *rest =
		xasprintf("%s more place%s; --limit shows more", as_count(more).text, plural(more));
	if (more)
		put_numbered(report, left, whole, rest);
}

static void put_holders(struct report *report, const struct wait_group *group)
{
	AUTO(wait_sites_deinit)
	struct wait_sites holders = find_holders(report, group, report_limit(report, HOLDER_ROWS));
	enum wait_kind kind = wait_kind_of(profile_string(report->profile, group->waits_on));
	if (holders.count) {
		put_line(&report->out, "  Held up by");
		put_sites(report, &holders, group->usec);
		if (holders.usec < group->usec)
			put_numbered(report, group->usec - holders.usec, group->usec,
				     "[no holder was recorded]");
		if (holders.common)
			put_paragraph(
				&report->out, "  In all, %s is held up by %s and what it calls.",
				as_share(holders.common_usec, group->usec).text, holders.common);
	} else if (kind != WAIT_NO_LOCK) {
		put_paragraph(&report->out, "  The holder is unknown: the lock records no owner%s.",
			      kind == WAIT_OWNED_LOCK ? ", or none could be read" : "");
	}
}

static char *describe_waiters(const struct profile *profile, const struct wait_group *group)
{
	if (profile_counts_tasks(profile))
		return average_remark(profile, group->usec);
	return xasprintf("%s thread%s%s", as_count(group->threads).text, plural(group->threads),
			 group->idle_usec == group->usec ? " that did nothing else" : "");
}

static void put_group(struct report *report, const struct wait_group *group, uint64_t whole)
{
	AUTO_FREE char *label =
		wait_label(&report->profile->catalog, group->waits_on, group->syscall);
	AUTO_FREE char *who = describe_waiters(report->profile, group);
	AUTO(wait_sites_deinit)
	struct wait_sites waiters = find_waiters(report, group, report_limit(report, WAITER_ROWS));
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s: %s, %s of all waiting; %s", label,
		      as_time(group->usec).text, as_share(group->usec, whole).text, who);
	put_line(&report->out, "  Waited in");
	put_sites(report, &waiters, group->usec);
	put_holders(report, group);
}

static void put_caveats(const struct report *report)
{
	const struct profile *profile = report->profile;
	if (!profile->names_waits && !profile_counts_tasks(profile))
		put_paragraph(
			&report->out,
			"No sample says what it waited on, so waits go by system call. A stream "
			"from an older sprof has no waits_on and no holders; record again to get "
			"them.");
	if (table_count(&profile->held_waits) && profile->view.threads.count)
		put_paragraph(&report->out, "The holders' shares are those of all threads that "
					    "waited at the same place.");
	if (table_count(&profile->held_waits) && view_has_range(&profile->view) &&
	    !profile->range_rounded)
		put_paragraph(
			&report->out,
			"The holders' shares are those of the windows that the range touches.");
}

/* Each idle thread may have a wait of its own, as long as any, so those are limited apart. */
void put_waits(struct report *report)
{
	if (!profile_total(report->profile))
		return;
	AUTO(wait_groups_deinit)
	wait_group_list groups = group_waits(report->profile, report->idle);
	struct section section = {{.phases = ONLY_WAITING}, "Waiting", 0};
	section.total = scope_total(&section.scope, report->profile);
	if (!section.total) {
		fputc('\n', report->out.file);
		put_paragraph(&report->out, "Nothing waited.");
		return;
	}
	put_section_title(report, &section);
	put_caveats(report);
	size_t room = report_limit(report, GROUPS), idle_room = report_limit(report, IDLE_GROUPS),
	       more = 0;
	uint64_t left = 0;
	array_for_each (group, &groups) {
		size_t *own_room = group->idle_usec == group->usec ? &idle_room : &room;
		if (*own_room) {
			--*own_room;
			put_group(report, group, section.total);
		} else {
			more++;
			left += group->usec;
		}
	}
	if (!more)
		return;
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "And %s more, with %s (%s); --limit shows more",
		      as_count(more).text, as_time(left).text, as_share(left, section.total).text);
}
