/* A line for each thread and, where there are several, for each process. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

enum { THREAD_ROWS = 20, PROCESS_ROWS = 10 };

static bool shows_waiting(const struct profile *profile)
{
	return profile->mode == MODE_WALL && !profile_counts_bytes(profile);
}

static void add_cost_columns(struct text_table *table, const struct profile *profile)
{
	text_table_column(table, profile_counts_bytes(profile) ? "Size" : "Running", COLUMN_NUMBER);
	text_table_column(table, shows_waiting(profile) ? "Waiting" : "Share", COLUMN_NUMBER);
}

static void add_cost_cells(struct text_table *table, const struct profile *profile,
			   const struct thread_cost *cost)
{
	uint64_t running = cost->amounts[STATE_RUNNING], waiting = cost->amounts[STATE_WAITING];
	if (shows_waiting(profile)) {
		text_table_cell(table, running ? as_time(running).text : "-");
		text_table_cell(table, waiting ? as_time(waiting).text : "-");
	} else {
		text_table_cell(table, as_amount(profile, running + waiting).text);
		text_table_cell(table, as_share(running + waiting, profile_total(profile)).text);
	}
}

/* What a thread spent most on: a function, with the system call if it waited in one. */
static void add_main_activity(struct text_table *table, const struct profile *profile,
			      thread_id thread)
{
	const struct catalog *catalog = &profile->catalog;
	AUTO(table_deinit) struct table sums = TABLE_OF(uint64_t);
	uint64_t most = 0;
	frame_id best_frame = 0;
	string_id best_syscall = 0;
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		const struct activity *activity = &entry->activity;
		if (activity->thread != thread)
			continue;
		struct stack stack = catalog_stack(catalog, activity->stack);
		frame_id frame = activity->syscall ? waiter_in(catalog, stack) : stack.frames[0];
		string_id key[] = {catalog_frame(catalog, frame)->function, activity->syscall};
		uint64_t *sum = table_at(&sums, key, sizeof key);
		*sum += entry->costs[profile->view.metric].amount;
		if (*sum > most) {
			most = *sum;
			best_frame = frame;
			best_syscall = activity->syscall;
		}
	}
	const char *function = place_of_frame(catalog, best_frame, false).function;
	if (best_syscall)
		text_table_cellf(table, "%s from %s", catalog_string(catalog, best_syscall),
				 function);
	else
		text_table_cell(table, function);
}

static void put_table(struct report *report, const char *title, const struct text_table *table,
		      size_t count)
{
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s: %s", title, as_count(count).text);
	put_text_table(&report->out, table);
}

static void put_processes(struct report *report, const thread_cost_list *processes)
{
	const struct profile *profile = report->profile;
	bool several_origins = profile->origins.count > 1;
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "PID", COLUMN_NUMBER);
	add_cost_columns(&table, profile);
	if (several_origins)
		text_table_column(&table, "Host", COLUMN_TEXT);
	text_table_column(&table, "Command", COLUMN_TEXT);
	size_t shown = MIN(processes->count, report_limit(report, PROCESS_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct profile_thread *thread =
			profile_thread(profile, processes->items[i].thread);
		text_table_cellf(&table, "%d", thread->pid);
		add_cost_cells(&table, profile, &processes->items[i]);
		if (several_origins)
			text_table_cell(
				&table,
				profile_string(profile,
					       profile->origins.items[thread->origin].host));
		text_table_cell(&table, profile_string(profile, thread->command ? thread->command
										: thread->name));
	}
	put_table(report, "Processes", &table, processes->count);
	put_remainder(report, processes->count, shown, "process");
}

void put_threads(struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO_ARRAY thread_cost_list threads = rank_threads(profile);
	AUTO_ARRAY thread_cost_list processes = rank_processes(profile);
	if (!threads.count)
		return;
	AUTO(text_table_deinit) struct text_table table = {0};
	if (processes.count > 1)
		text_table_column(&table, "PID", COLUMN_NUMBER);
	text_table_column(&table, "TID", COLUMN_NUMBER);
	add_cost_columns(&table, profile);
	text_table_column(&table, "Name", COLUMN_TEXT);
	text_table_column(&table, "Mostly in", COLUMN_FUNCTION);
	size_t shown = MIN(threads.count, report_limit(report, THREAD_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct profile_thread *thread =
			profile_thread(profile, threads.items[i].thread);
		if (processes.count > 1)
			text_table_cellf(&table, "%d", thread->pid);
		text_table_cellf(&table, "%d", thread->tid);
		add_cost_cells(&table, profile, &threads.items[i]);
		text_table_cell(&table, profile_string(profile, thread->name));
		add_main_activity(&table, profile, threads.items[i].thread);
	}
	put_table(report, "Threads", &table, threads.count);
	put_remainder(report, threads.count, shown, "thread");
	if (processes.count > 1)
		put_processes(report, &processes);
}
