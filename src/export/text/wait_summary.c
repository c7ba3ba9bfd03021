/* The summary's table of what was waited on, and its line on a deadlock or the chief holder. */
#include "analysis/tally.h"
#include "base/cleanup.h"
#include "export/text/parts.h"
#include "export/text/wait_sites.h"
#include "export/wait_names.h"

enum {
	SUMMARY_ROWS = 5,
	/* Waits under these parts of the elapsed time are left out. */
	ROW_DIVISOR = 200,
	HOLDER_DIVISOR = 50,
};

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
