/* What was waited on, and who held it: in brief for the summary, and in full for --waits. */
#include "analysis/tally.h"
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
	SUMMARY_ROWS = 5,
	/* The summary leaves out waits under these parts of the elapsed time. */
	ROW_DIVISOR = 200,
	HOLDER_DIVISOR = 50,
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
			"from an "
			"older sprof has no waits_on and no holders; record again to get them.");
	if (table_count(&profile->held_waits) && profile->view.threads.count)
		put_paragraph(&report->out, "The holders' shares are those of all threads that "
					    "waited at the same place.");
	if (table_count(&profile->held_waits) && view_has_range(&profile->view) &&
	    !profile->range_rounded)
		put_paragraph(
			&report->out,
			"The holders' shares are those of the windows that the range touches.");
}

/* Each idle thread may have a wait of its own, as long as any, so those get a limit of their own.
 */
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

static uint64_t busy_usec(const struct wait_group *group)
{
	return group->usec - group->idle_usec;
}

static int by_busy_time(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;
	return COMPARE(busy_usec(b), busy_usec(a)) ?: COMPARE(a->waits_on, b->waits_on) ?: COMPARE(a->syscall, b->syscall);
}

/* The function in which threads that did not only idle waited most. */
static const char *main_waiter(struct report *report, const struct wait_group *group)
{
	const struct profile *profile = report->profile;
	AUTO(table_deinit) struct table functions = EMPTY_TALLY;
	array_for_each (row, &group->entries) {
		const struct profile_entry *entry = profile_entry(profile, *row);
		place_id place =
			place_table_add_frame(&report->whole_functions,
					      main_frame_of(&profile->catalog, &entry->activity));
		tally_add(&functions, &place, sizeof place,
			  report->idle[entry->activity.thread]
				  ? 0
				  : entry->costs[METRIC_SAMPLES].amount);
	}
	return place_table_get(&report->whole_functions,
			       *(const place_id *)tally_largest(&functions).key)
		->function;
}

static void put_wait_table(struct report *report, const wait_group_list *groups)
{
	const struct profile *profile = report->profile;
	uint64_t whole = 0, idle = 0;
	array_for_each (group, groups) {
		whole += busy_usec(group);
		idle += group->idle_usec;
	}
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, "Time", COLUMN_NUMBER);
	text_table_column(&table, "Threads", COLUMN_NUMBER);
	text_table_column(&table, "Waits on", COLUMN_TEXT);
	text_table_column(&table, "Mostly in", COLUMN_FUNCTION);
	bool names_any = false;
	for (size_t i = 0; i < MIN(groups->count, report_limit(report, SUMMARY_ROWS)); i++) {
		const struct wait_group *group = &groups->items[i];
		if (busy_usec(group) <= (uint64_t)profile->covered_usec / ROW_DIVISOR)
			break;
		AUTO_FREE char *label =
			wait_label(&profile->catalog, group->waits_on, group->syscall);
		names_any |= group->waits_on != 0;
		text_table_cell(&table, as_share(busy_usec(group), whole).text);
		text_table_cell(&table, as_time(busy_usec(group)).text);
		text_table_cell(&table, as_count(group->threads - group->idle_threads).text);
		text_table_cell(&table, label);
		text_table_cell(&table, main_waiter(report, group));
	}
	if (!names_any)
		return;
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "What threads waited on%s: %s",
		      idle ? " (but for idle threads)" : "", as_time(whole).text);
	put_text_table(&report->out, &table);
}

/* Returns false if the group has no holder worth naming. */
static bool put_top_holder(struct report *report, const struct wait_group *group,
			   bool only_deadlock)
{
	const struct profile *profile = report->profile;
	bool is_long = group->usec > (uint64_t)profile->covered_usec / HOLDER_DIVISOR;
	bool is_lock = wait_kind_of(profile_string(profile, group->waits_on)) != WAIT_NO_LOCK;
	if (!group->held_waits.count || (!only_deadlock && !(is_long && is_lock)))
		return false;
	AUTO(wait_sites_deinit)
	struct wait_sites holders = find_holders(report, group, !only_deadlock);
	const struct wait_site *top = holders.first.items;
	if (!top || !(top->is_known || top->deadlocked))
		return false;
	AUTO_FREE char *label = wait_label(&profile->catalog, group->waits_on, 0);
	bool by_common = holders.common && !only_deadlock;
	fputc('\n', report->out.file);
	put_paragraph(
		&report->out,
		"%sThreads waited %s on %s, %s of that held up by %s%s. --waits shows the holders.",
		top->deadlocked ? "DEADLOCK: " : "", as_time(group->usec).text, label,
		as_share(by_common ? holders.common_usec : top->usec, group->usec).text,
		by_common ? holders.common : top->stack, by_common ? " and what it calls" : "");
	return true;
}

void put_wait_summary(struct report *report)
{
	if (!report->profile->names_waits || report->profile->mode != MODE_WALL)
		return;
	AUTO(wait_groups_deinit)
	wait_group_list groups = group_waits(report->profile, report->idle);
	array_sort(&groups, by_busy_time);
	put_wait_table(report, &groups);
	array_for_each (group, &groups)
		if (put_top_holder(report, group, true))
			return;
	array_for_each (group, &groups)
		if (put_top_holder(report, group, false))
			return;
}
