#include "export/text/dump.h"

#include "analysis/phase.h"
#include "analysis/place.h"
#include "analysis/waits.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "export/text/dump_tasks.h"
#include "export/text/number_format.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

struct dump {
	FILE *file;
	struct stack_printer printer;
	const struct run *run;
	const struct window *window;
	ARRAY(const struct lock_wait *) locks; /* by thread */
	bool *printed;			       /* by thread: as a part of a deadlock */
	bool *holds_gil;		       /* by thread */
	struct map processes;
	struct map pids_printed;
	bool cgroups_differ;
};

/* What the threads of a group share. It has no padding. */
struct group_key {
	uint64_t lock;
	int32_t pid;
	stack_id stack;
	uint32_t phase;
	string_id syscall;
	string_id waits_on;
	thread_id alone; /* the thread, if something sets it apart */
};

struct group {
	ARRAY(thread_id) threads;
};

static void put_string(const struct dump *dump, string_id string)
{
	put_printable(dump->file, catalog_string(&dump->run->catalog, string));
}

static int put_thread(const struct dump *dump, thread_id id)
{
	const struct run_thread *thread = run_thread(dump->run, id);
	if (!*thread->name)
		return fprintf(dump->file, "%d", thread->tid);
	int width = fprintf(dump->file, "%d (", thread->tid);
	width += put_printable(dump->file, thread->name);
	return width + fprintf(dump->file, ")");
}

static thread_id owner_of(const struct dump *dump, const struct lock_wait *lock)
{
	return run_find_thread(dump->run,
			       lock->owner_pid ?: run_thread(dump->run, lock->thread)->pid,
			       lock->owner_tid);
}

static void put_owner(const struct dump *dump, const struct lock_wait *lock)
{
	thread_id owner = lock->owner_tid ? owner_of(dump, lock) : 0;
	if (owner)
		put_thread(dump, owner);
	if (lock->owner_pid)
		fprintf(dump->file, owner ? " of process %d" : "process %d", lock->owner_pid);
	else if (!owner)
		fprintf(dump->file, "%d, which has exited or is in another process",
			lock->owner_tid);
}

/* A lock's name is its kind and then its variable, or its address. */
static void put_lock(const struct dump *dump, const struct lock_wait *lock)
{
	const char *name = catalog_string(&dump->run->catalog, lock->name);
	const char *variable = lock->address ? strchr(name, ' ') : NULL;
	if (starts_with(name, "thread ")) {
		fputs("the end of thread ", dump->file);
		put_owner(dump, lock);
		fputc('\n', dump->file);
		return;
	}
	if (variable)
		fprintf(dump->file, "%.*s 0x%" PRIx64, (int)(variable - name), name, lock->address);
	else
		put_printable(dump->file, name);
	fputs(", held by ", dump->file);
	put_owner(dump, lock);
	if (variable && !starts_with(variable, " 0x")) {
		fputs("; the lock is", dump->file);
		put_printable(dump->file, variable);
	}
	fputc('\n', dump->file);
}

/* Where a whole process holds a lock, the cycle goes on through each of its threads. */
static void put_cycle(const struct dump *dump, const struct lock_wait *lock)
{
	while (lock && lock->deadlocked && !dump->printed[lock->thread]) {
		dump->printed[lock->thread] = true;
		fputs("  ", dump->file);
		put_thread(dump, lock->thread);
		fputs(lock->timed ? " waits, until a timeout that will end this, for "
				  : " waits for ",
		      dump->file);
		put_lock(dump, lock);
		if (!lock->owner_tid)
			array_for_each (other, &dump->window->locks)
				if (run_thread(dump->run, other->thread)->pid == lock->owner_pid)
					put_cycle(dump, other);
		lock = lock->owner_tid ? dump->locks.items[owner_of(dump, lock)] : NULL;
	}
}

static void put_deadlocks(const struct dump *dump, int32_t pid)
{
	array_for_each (first, &dump->window->locks) {
		if (!first->deadlocked || dump->printed[first->thread] ||
		    run_thread(dump->run, first->thread)->pid != pid)
			continue;
		fputs("\nDeadlock:\n", dump->file);
		put_cycle(dump, first);
	}
}

static void put_members(const struct dump *dump, const struct group *group)
{
	int column = LINE_WIDTH;
	array_for_each (thread, &group->threads) {
		if (column > LINE_WIDTH * 3 / 4)
			column = fprintf(dump->file, "\n ");
		column += fprintf(dump->file, " ");
		column += put_thread(dump, *thread);
	}
}

static const char *const phase_texts[PHASE_COUNT] = {
	[PHASE_CPU] = "running", [PHASE_WAITING] = "waiting", [PHASE_QUEUED] = "queued for a CPU"};

static void put_signal(const struct dump *dump)
{
	const struct core_origin *core = &dump->run->core;
	const char *name = core_signal_name(core->signal);
	fprintf(dump->file, name ? "%s" : "signal %s",
		name ?: as_count((uint64_t)core->signal).text);
	if (core->has_fault_address)
		fprintf(dump->file, " at address 0x%" PRIx64, core->fault_address);
}

static bool took_signal(const struct dump *dump, thread_id thread)
{
	return dump->run->core.signal && run_thread(dump->run, thread)->tid == dump->run->core.tid;
}

static void put_wait(const struct dump *dump, const struct group_key *key,
		     const struct lock_wait *lock)
{
	if (!lock && !key->waits_on)
		return;
	fputs("  for ", dump->file);
	if (lock) {
		put_lock(dump, lock);
		return;
	}
	put_string(dump, key->waits_on);
	fputs(wait_kind_of(catalog_string(&dump->run->catalog, key->waits_on)) != WAIT_NO_LOCK
		      ? ", whose holder is unknown\n"
		      : "\n",
	      dump->file);
}

static void put_group(struct dump *dump, const struct group_key *key, const struct group *group)
{
	if (group->threads.count == 1) {
		fputs("\nThread ", dump->file);
		put_thread(dump, group->threads.items[0]);
	} else {
		fprintf(dump->file, "\n%s threads", as_count(group->threads.count).text);
	}
	fprintf(dump->file, ": %s%s", phase_texts[key->phase], key->syscall ? " in " : "");
	put_string(dump, key->syscall);
	if (dump->holds_gil[key->alone])
		fputs(", holds the GIL", dump->file);
	if (key->alone && took_signal(dump, key->alone)) {
		fputs(", took ", dump->file);
		put_signal(dump);
	}
	if (group->threads.count > 1)
		put_members(dump, group);
	fputc('\n', dump->file);
	put_wait(dump, key, dump->locks.items[group->threads.items[0]]);
	put_stack(&dump->printer, key->pid, key->stack, 0);
}

static int by_thread(const void *a, const void *b)
{
	return COMPARE(((const struct activity *)a)->thread, ((const struct activity *)b)->thread);
}

static void group_threads(const struct dump *dump, struct table *groups)
{
	AUTO_ARRAY ARRAY(struct activity) activities = {0};
	array_for_each (entry, &dump->window->entries)
		array_push(&activities, entry->activity);
	array_sort(&activities, by_thread);

	array_for_each (activity, &activities) {
		const struct lock_wait *lock = dump->locks.items[activity->thread];
		bool is_alone =
			dump->holds_gil[activity->thread] || took_signal(dump, activity->thread);
		struct group_key key = {lock ? lock->address : 0,
					run_thread(dump->run, activity->thread)->pid,
					activity->stack,
					phase_of(activity),
					activity->syscall,
					activity->waits_on,
					is_alone ? activity->thread : 0};
		struct group *group = table_at(groups, &key, sizeof key);
		array_push(&group->threads, activity->thread);
	}
}

struct task_range {
	const struct listed_task *first;
	size_t count;
};

/* Each process's tasks lie together. */
static struct task_range tasks_of(const struct dump *dump, int32_t pid)
{
	struct task_range range = {0};
	array_for_each (task, &dump->window->task_list) {
		if (run_thread(dump->run, task->activity.thread)->pid != pid)
			continue;
		range.first = range.first ?: task;
		range.count++;
	}
	return range;
}

static void put_task_counts(const struct dump *dump, struct task_range tasks)
{
	for (size_t first = 0, end; first < tasks.count; first = end) {
		for (end = first;
		     end < tasks.count && tasks.first[end].kind == tasks.first[first].kind;)
			end++;
		fprintf(dump->file, ", %s ", as_count(end - first).text);
		put_string(dump, tasks.first[first].kind);
		fputs(plural(end - first), dump->file);
	}
}

static void put_ending(const struct dump *dump)
{
	const struct core_origin *core = &dump->run->core;
	thread_id thread = run_find_thread(dump->run, dump->run->pid, core->tid);
	if (!core->signal)
		return;
	fputs("  killed by ", dump->file);
	put_signal(dump);
	if (thread) {
		fputs(" in thread ", dump->file);
		put_thread(dump, thread);
	}
	fputc('\n', dump->file);
}

static void put_heading(const struct dump *dump, int32_t pid, size_t threads,
			struct task_range tasks)
{
	const struct run_process *process = map_get(&dump->processes, (uint32_t)pid);
	fprintf(dump->file, "Process %d, %s thread%s", pid, as_count(threads).text,
		plural(threads));
	put_task_counts(dump, tasks);
	fputc(':', dump->file);
	for (size_t i = 0; process && i < process->command.count; i++) {
		fputc(' ', dump->file);
		put_printable(dump->file, process->command.items[i]);
	}
	if (dump->cgroups_differ && process && process->cgroup) {
		fputs("\n  in cgroup ", dump->file);
		put_printable(dump->file, process->cgroup);
	}
	fputc('\n', dump->file);
	put_ending(dump);
}

static int32_t pid_of_group(const struct table *groups, uint32_t row)
{
	return ((const struct group_key *)table_key(groups, row))->pid;
}

/* A filter may leave a process only its tasks. */
static void put_process(struct dump *dump, int32_t pid, const struct table *groups, uint32_t first,
			uint32_t end)
{
	struct task_range tasks = tasks_of(dump, pid);
	size_t threads = 0;
	for (uint32_t row = first; row < end; row++)
		threads += ((const struct group *)table_value(groups, row))->threads.count;
	if (dump->pids_printed.count > 0)
		fputc('\n', dump->file);
	map_put(&dump->pids_printed, (uint32_t)pid, dump);
	put_heading(dump, pid, threads, tasks);
	put_deadlocks(dump, pid);
	for (uint32_t row = first; row < end; row++)
		put_group(dump, table_key(groups, row), table_value(groups, row));
	if (tasks.count > 0)
		put_tasks(&dump->printer, tasks.first, tasks.count);
}

/* Threads are numbered process by process, so each process's groups lie together. */
static void put_processes(struct dump *dump, const struct table *groups)
{
	for (uint32_t first = 1, end; first <= table_count(groups); first = end) {
		int32_t pid = pid_of_group(groups, first);
		for (end = first; end <= table_count(groups) && pid_of_group(groups, end) == pid;)
			end++;
		put_process(dump, pid, groups, first, end);
	}
	array_for_each (task, &dump->window->task_list) {
		int32_t pid = run_thread(dump->run, task->activity.thread)->pid;
		if (!map_get(&dump->pids_printed, (uint32_t)pid))
			put_process(dump, pid, groups, 0, 0);
	}
	uint64_t rejected = dump->run->stats.totals[STAT_TASKS_REJECTED];
	if (rejected > 0)
		fprintf(dump->file, "\nLeft out: %s task%s that changed while being read.\n",
			as_count(rejected).text, plural(rejected));
}

static bool cgroups_differ(const struct map *processes)
{
	const char *known = NULL;
	map_for_each (slot, processes) {
		const struct run_process *process = slot->value;
		if (known && process->cgroup && strcmp(process->cgroup, known) != 0)
			return true;
		known = known ?: process->cgroup;
	}
	return false;
}

void write_dump(FILE *file, const struct run *run, const struct window *window)
{
	struct dump dump = {.file = file,
			    .printer = {file, run, .processes = &dump.processes},
			    .run = run,
			    .window = window,
			    .processes = latest_processes(run)};
	dump.cgroups_differ = cgroups_differ(&dump.processes);
	array_extend(&dump.locks, (size_t)table_count(&run->threads) + 1);
	dump.printed = xcalloc(dump.locks.count, sizeof *dump.printed);
	dump.holds_gil = xcalloc(dump.locks.count, sizeof *dump.holds_gil);
	array_for_each (thread, &window->gil_holders)
		dump.holds_gil[*thread] = true;
	array_for_each (lock, &window->locks)
		dump.locks.items[lock->thread] = lock;

	AUTO(table_deinit) struct table groups = TABLE_OF(struct group);
	group_threads(&dump, &groups);
	put_processes(&dump, &groups);
	if (dump.pids_printed.count == 0)
		fputs(run->pid ? "The process ended before any of its threads could be read.\n"
			       : "No thread of these processes could be read.\n",
		      file);

	for (uint32_t row = 1; row <= table_count(&groups); row++)
		array_deinit(&((struct group *)table_value(&groups, row))->threads);
	array_deinit(&dump.locks);
	free(dump.printed);
	free(dump.holds_gil);
	map_deinit(&dump.pids_printed);
	stack_printer_deinit(&dump.printer);
	map_deinit(&dump.processes);
}
