/* A line for each thread and, where there are several, for each process. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/main_activity.h"
#include "export/text/parts.h"
#include "export/wait_names.h"

#include <string.h>

enum { THREAD_ROWS = 20, IDLE_ACTIVITIES = 3, PROCESS_ROWS = 10 };

static void add_cost_columns(struct text_table *table, const struct report *report)
{
	const struct profile *profile = report->profile;
	text_table_column(table, profile_counts_bytes(profile) ? "Size" : cpu_title(report),
			  COLUMN_NUMBER);
	if (report->shows_queued)
		text_table_column(table, queued_title(report), COLUMN_NUMBER);
	text_table_column(table, profile_counts_wall_time(profile) ? "Waiting" : "Share",
			  COLUMN_NUMBER);
}

static void add_cost_cells(struct text_table *table, const struct report *report,
			   const struct thread_cost *cost)
{
	const struct profile *profile = report->profile;
	uint64_t cpu = cost->amounts[PHASE_CPU], waiting = cost->amounts[PHASE_WAITING];
	add_amount_cell(table, profile, profile_counts_wall_time(profile) ? cpu : cpu + waiting);
	if (report->shows_queued)
		add_amount_cell(table, profile, cost->amounts[PHASE_QUEUED]);
	if (profile_counts_wall_time(profile))
		add_amount_cell(table, profile, waiting);
	else
		text_table_cell(table, as_share(cpu + waiting, profile_total(profile)).text);
}

/* Takes the threads that only idled out of the list, unless there is one or --limit shows all. */
static thread_cost_list take_idle_threads(const struct report *report, thread_cost_list *threads)
{
	thread_cost_list idle = {0};
	array_for_each (cost, threads)
		if (report->idle[cost->thread])
			array_push(&idle, *cost);
	if (idle.count < 2 || report_limit(report, 0) >= threads->count) {
		array_deinit(&idle);
		return idle;
	}
	size_t kept = 0;
	array_for_each (cost, threads)
		if (!report->idle[cost->thread])
			threads->items[kept++] = *cost;
	threads->count = kept;
	return idle;
}

struct idle_group {
	const char *activity;
	const char *name;   /* of its first thread */
	string_id waits_on; /* if all wait on the same */
	size_t count;
};

static int by_count(const void *left, const void *right)
{
	const struct idle_group *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: strcmp(a->activity, b->activity);
}

static void put_idle_threads(const struct report *report, const thread_cost_list *idle,
			     const struct main_activity *activities)
{
	const struct profile *profile = report->profile;
	AUTO(interner_deinit) struct interner texts = {0};
	AUTO_ARRAY ARRAY(struct idle_group) groups = {0};
	array_for_each (cost, idle) {
		struct main_activity activity = activities[cost->thread];
		string_id waits_on = activity.waits_on;
		activity.waits_on = 0;
		AUTO_FREE char *text = describe_activity(&profile->catalog, &activity);
		uint32_t id = interner_add(&texts, text, strlen(text));
		array_extend(&groups, id);
		struct idle_group *group = &groups.items[id - 1];
		group->activity = interner_get(&texts, id)->bytes;
		group->name =
			group->name
				?: profile_string(profile,
						  profile_thread(profile, cost->thread)->name);
		group->waits_on = !group->count || group->waits_on == waits_on ? waits_on : 0;
		group->count++;
	}
	array_sort(&groups, by_count);
	AUTO(word_list_deinit) word_list parts = {0};
	size_t left = idle->count;
	for (size_t i = 0; i < MIN(groups.count, IDLE_ACTIVITIES); i++) {
		const struct idle_group *group = &groups.items[i];
		AUTO_FREE char *what = brief_wait(profile_string(profile, group->waits_on));
		array_push(&parts, xasprintf("%s in %s%s%s (%s%s)", as_count(group->count).text,
					     group->activity, *what ? " on " : "", what,
					     group->name, group->count > 1 ? ", ..." : ""));
		left -= group->count;
	}
	if (left)
		array_push(&parts, xasprintf("%s elsewhere", as_count(left).text));
	AUTO_FREE char *where = joined_with(&parts, ", ");
	put_line(&report->out, "  and %s threads that only idled: %s", as_count(idle->count).text,
		 where);
}

static void put_table(struct report *report, const char *title, const struct text_table *table,
		      size_t count)
{
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s: %s", title, as_count(count).text);
	put_text_table(&report->out, table);
}

void put_processes(struct report *report)
{
	const struct profile *profile = report->profile;
	const thread_cost_list *processes = &report->processes;
	/* With no single target, the heading names no process. */
	if (!processes->count || (processes->count == 1 && (profile->pid || !profile->command)))
		return;
	bool several_origins = profile->origins.count > 1;
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "PID", COLUMN_NUMBER);
	add_cost_columns(&table, report);
	if (several_origins)
		text_table_column(&table, "Host", COLUMN_TEXT);
	if (profile->cgroups_differ)
		text_table_column(&table, "Cgroup", COLUMN_LOCATION);
	text_table_column(&table, "Command", COLUMN_COMMAND);
	size_t shown = MIN(processes->count, report_limit(report, PROCESS_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct profile_thread *thread =
			profile_thread(profile, processes->items[i].thread);
		text_table_cellf(&table, "%d", thread->pid);
		add_cost_cells(&table, report, &processes->items[i]);
		if (several_origins)
			text_table_cell(
				&table,
				profile_string(profile,
					       profile->origins.items[thread->origin].host));
		const struct profile_process *process =
			profile_process_of(profile, processes->items[i].thread);
		if (profile->cgroups_differ)
			text_table_cell(&table, profile_string(profile, process->cgroup));
		text_table_cell(&table, profile_string(profile, process->command ?: thread->name));
	}
	put_table(report, "Processes", &table, processes->count);
	put_remainder(report, processes->count, shown, "process");
}

void put_threads(struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO_ARRAY thread_cost_list threads = rank_threads(profile);
	if (!threads.count)
		return;
	AUTO(text_table_deinit) struct text_table table = {0};
	if (report->processes.count > 1)
		text_table_column(&table, "PID", COLUMN_NUMBER);
	text_table_column(&table, "TID", COLUMN_NUMBER);
	add_cost_columns(&table, report);
	text_table_column(&table, "Name", COLUMN_TEXT);
	text_table_column(&table, "Mostly in", COLUMN_FUNCTION);
	AUTO_FREE struct main_activity *activities = find_main_activities(profile);
	AUTO_ARRAY thread_cost_list idle = take_idle_threads(report, &threads);
	size_t shown = MIN(threads.count, report_limit(report, THREAD_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct profile_thread *thread =
			profile_thread(profile, threads.items[i].thread);
		if (report->processes.count > 1)
			text_table_cellf(&table, "%d", thread->pid);
		text_table_cellf(&table, "%d", thread->tid);
		add_cost_cells(&table, report, &threads.items[i]);
		text_table_cell(&table, profile_string(profile, thread->name));
		AUTO_FREE char *activity =
			describe_activity(&profile->catalog, &activities[threads.items[i].thread]);
		text_table_cell(&table, activity);
	}
	put_table(report, "Threads", &table, threads.count + idle.count);
	put_remainder(report, threads.count, shown, "thread");
	if (idle.count)
		put_idle_threads(report, &idle, activities);
}
