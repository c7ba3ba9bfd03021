#include "record/process/table.h"

#include "base/alloc.h"
#include "record/process/thread_name.h"
#include "target/new_threads.h"

void process_table_init(struct process_table *table, struct program_context programs)
{
	*table = (struct process_table){.programs = programs,
					.fds = fd_budget_claim(),
					.thread_size = sizeof(struct thread),
					.process_size = sizeof(struct process)};
}

void process_table_deinit(struct process_table *table)
{
	array_deinit(&table->processes);
	map_deinit(&table->threads);
	array_deinit(&table->events);
}

static size_t add_part(size_t *total, size_t size)
{
	size_t offset = roundup(*total, _Alignof(max_align_t));
	*total = offset + size;
	return offset;
}

struct thread_part process_table_add_thread_part(struct process_table *table, size_t size)
{
	return (struct thread_part){add_part(&table->thread_size, size)};
}

struct process_part process_table_add_process_part(struct process_table *table, size_t size)
{
	return (struct process_part){add_part(&table->process_size, size)};
}

void process_table_start(struct process_table *table)
{
	table->has_started = true;
}

struct process *process_table_find(const struct process_table *table, pid_t pid)
{
	array_for_each (process, &table->processes)
		if ((*process)->pid == pid)
			return *process;
	return NULL;
}

struct thread *process_table_find_thread(const struct process_table *table, pid_t tid)
{
	return map_get(&table->threads, (uint64_t)tid);
}

struct thread *process_table_add_thread(struct process_table *table, struct process *process,
					pid_t tid)
{
	struct thread *thread = process_table_find_thread(table, tid);
	if (thread && thread->process == process)
		return thread;

	thread = xcalloc(1, table->thread_size);
	thread->process = process;
	thread_files_init(&thread->files, process->pid, tid, &table->fds);
	map_put(&table->threads, (uint64_t)tid, thread);
	array_push(&process->active, thread);

	/* A leader that turns up in a known program is an older thread that has called exec. */
	bool is_new = table->has_started && !(tid == process->pid && process->program.space);
	struct process_event added = {THREAD_ADDED, process, thread, .is_new = is_new};
	thread_read_schedstat(thread, &added.schedstat);
	thread_name_init(thread, table->programs.buffer, !table->has_started);
	array_push(&table->events, added);
	return thread;
}

static void list_threads(struct process_table *table, struct process *process)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", process->pid);
	array_for_each (tid, &tids) {
		/* A leader that has exited stays listed until the whole process has. */
		struct thread_files leader = {.pid = process->pid, .tid = process->pid};
		if (*tid != process->pid || thread_files_read_state(&leader) != THREAD_GONE)
			process_table_add_thread(table, process, *tid);
	}
}

struct process *process_table_add(struct process_table *table, pid_t pid)
{
	struct thread_ids ids;
	struct process *process = process_table_find(table, pid);
	if (process || !thread_ids_read(pid, &ids))
		return process;

	process = xcalloc(1, table->process_size);
	process->pid = pid;
	process->parent_pid = ids.parent_pid;
	process->has_cpu_clock = kernel_process_clock(pid, &process->cpu_clock);
	array_push(&table->processes, process);

	struct process_event added = {PROCESS_ADDED, process, .is_new = table->has_started};
	if (!added.is_new && process->has_cpu_clock)
		added.schedstat.cpu_nsec = process_read_cpu_nsec(process);
	array_push(&table->events, added);

	list_threads(table, process);
	pid_t live_tid = process->active.count > 0 ? process->active.items[0]->files.tid : pid;
	program_define(&table->programs, process, live_tid);
	return process;
}

void process_table_recount(struct process_table *table, struct process *process)
{
	/* The folder has a link for each thread, and two of its own (proc_task_getattr). */
	nlink_t links = procfs_stat("%d/task", process->pid).st_nlink;
	if (links > 0 && links != process_thread_count(process) + 2)
		list_threads(table, process);
}

static void queue_event(struct process_table *table, enum process_event_kind kind,
			struct process *process, struct thread *thread)
{
	array_push(&table->events,
		   (struct process_event){.kind = kind, .process = process, .thread = thread});
}

static void remove_thread(struct process_table *table, struct thread *thread)
{
	if (process_table_find_thread(table, thread->files.tid) == thread)
		map_remove(&table->threads, (uint64_t)thread->files.tid);
	queue_event(table, THREAD_REMOVED, thread->process, thread);
}

static void remove_process(struct process_table *table, struct process *process)
{
	for (size_t i = 0; i < process_thread_count(process); i++)
		remove_thread(table, process_thread(process, i));
	array_deinit(&process->active);
	array_deinit(&process->idle);
	for (size_t i = table->processes.count; i-- > 0;) {
		if (table->processes.items[i] == process) {
			array_swap_remove(&table->processes, i);
			break;
		}
	}
	queue_event(table, PROCESS_REMOVED, process, NULL);
}

static void prune_process(struct process_table *table, struct process *process)
{
	for (size_t i = process->active.count; i-- > 0;) {
		struct thread *thread = process->active.items[i];
		if (thread->is_gone) {
			array_swap_remove(&process->active, i);
			remove_thread(table, thread);
		}
	}
	if (process_thread_count(process) > 0)
		return;
	/* Having no known thread is not enough: in an exec, a thread takes the leader's id. */
	switch (process_read_life(process->pid)) {
	case LIFE_ALIVE:
		list_threads(table, process);
		break;
	case LIFE_HIDDEN:
		diagnostics_notice(&table->programs.buffer->diagnostics, "hidden",
				   "/proc hides %d (%s) since it became setuid or not dumpable "
				   "(hidepid), so its time is not counted; use sudo to see it",
				   process->pid, program_name(process));
		break;
	case LIFE_ENDED:
		queue_event(table, PROCESS_ENDED, process, NULL);
		break;
	}
}

void process_table_prune(struct process_table *table)
{
	for (size_t i = table->processes.count; i-- > 0;)
		prune_process(table, table->processes.items[i]);
	struct error shortage;
	if (!procfs_check_resources(&shortage))
		diagnostics_fail(&table->programs.buffer->diagnostics, "no_resources", "%s",
				 shortage.message);
}

void process_table_remove_all(struct process_table *table)
{
	while (table->processes.count > 0)
		remove_process(table, table->processes.items[table->processes.count - 1]);
}

static void complete_event(struct process_table *table, struct process_event event)
{
	if (event.kind == THREAD_REMOVED) {
		thread_files_deinit(&event.thread->files);
		thread_name_deinit(event.thread);
		free(event.thread);
	} else if (event.kind == PROCESS_ENDED) {
		remove_process(table, event.process);
	} else if (event.kind == PROCESS_REMOVED) {
		program_deinit(&event.process->program);
		free(event.process);
	}
}

bool process_table_next_event(struct process_table *table, struct process_event *event)
{
	if (table->events_taken > 0)
		complete_event(table, table->events.items[table->events_taken - 1]);
	if (table->events_taken == table->events.count) {
		table->events_taken = table->events.count = 0;
		return false;
	}
	*event = table->events.items[table->events_taken++];
	return true;
}

void process_table_restate(struct process_table *table)
{
	array_for_each (process, &table->processes) {
		program_define(&table->programs, *process, (*process)->pid);
		for (size_t i = 0; i < process_thread_count(*process); i++) {
			const struct thread *thread = process_thread(*process, i);
			sample_buffer_define_thread(table->programs.buffer, thread_key(thread),
						    thread->name.text);
		}
	}
}
