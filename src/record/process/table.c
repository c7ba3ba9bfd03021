#include "record/process/table.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/process/thread_name.h"
#include "record/process/title.h"
#include "target/process_stat.h"
#include "target/procfs.h"

/* Ids do not wrap around this fast. */
#define UNREUSED_NSEC (250 * NSEC_PER_MSEC)

void process_table_init(struct process_table *table, struct program_context programs,
			bool defines_lazily)
{
	*table = (struct process_table){.programs = programs,
					.fds = fd_budget_claim(),
					.thread_size = sizeof(struct thread),
					.process_size = sizeof(struct process),
					.defines_lazily = defines_lazily};
}

void process_table_deinit(struct process_table *table)
{
	array_deinit(&table->processes);
	array_deinit(&table->active);
	array_deinit(&table->idle);
	map_deinit(&table->by_pid);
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
	return map_get(&table->by_pid, (uint64_t)pid);
}

struct thread *process_table_find_thread(const struct process_table *table, pid_t tid)
{
	return map_get(&table->threads, (uint64_t)tid);
}

bool process_table_has_seen(const struct process_table *table, pid_t tid, int64_t now_nsec)
{
	const struct ended_thread *ended = &table->ended[tid % REMEMBERED_ENDS];
	return process_table_find_thread(table, tid) ||
	       (ended->tid == tid && now_nsec - ended->nsec < UNREUSED_NSEC);
}

static void list_add(process_list *list, enum process_place place, struct process *process)
{
	process->indexes[place] = list->count;
	array_push(list, process);
}

static void list_remove(process_list *list, enum process_place place, const struct process *process)
{
	size_t index = process->indexes[place];
	list->items[list->count - 1]->indexes[place] = index;
	array_swap_remove(list, index);
}

static void set_parent(struct process *process, struct process *parent)
{
	if (process->parent)
		list_remove(&process->parent->children, AMONG_SIBLINGS, process);
	process->parent = parent;
	if (parent)
		list_add(&parent->children, AMONG_SIBLINGS, process);
}

void process_table_make_idle(struct process_table *table, struct process *process)
{
	list_remove(&table->active, BY_ACTIVITY, process);
	list_add(&table->idle, BY_ACTIVITY, process);
	process->is_idle = true;
	array_for_each (thread, &process->active)
		thread_files_deinit(&(*thread)->files);
}

void process_table_make_active(struct process_table *table, struct process *process)
{
	if (!process->is_idle)
		return;
	list_remove(&table->idle, BY_ACTIVITY, process);
	list_add(&table->active, BY_ACTIVITY, process);
	process->is_idle = false;
}

static bool defines_at_once(const struct process_table *table)
{
	return !table->defines_lazily || !table->has_started;
}

/* `name` is NULL unless it is known without a read. */
static struct thread *add_thread(struct process_table *table, struct process *process, pid_t tid,
				 const char *name, int64_t born_nsec)
{
	struct thread *thread = process_table_find_thread(table, tid);
	if (thread && thread->process == process)
		return thread;

	thread = xcalloc(1, table->thread_size);
	thread->process = process;
	thread->is_defined = defines_at_once(table);
	thread_files_init(&thread->files, process->pid, tid, &table->fds);
	map_put(&table->threads, (uint64_t)tid, thread);
	array_push(&process->active, thread);
	process_table_make_active(table, process);

	/* A leader that turns up in a known program is an older thread that has called exec. */
	bool is_older = tid == process->pid && process->program.space;
	struct process_event added = {THREAD_ADDED, process, thread,
				      .born_nsec = is_older ? 0 : born_nsec};
	thread->is_old = !added.born_nsec;
	thread_read_schedstat(thread, &added.schedstat);
	thread_name_init(thread, table->programs.buffer, name);
	array_push(&table->events, added);
	return thread;
}

struct thread *process_table_add_thread(struct process_table *table, struct process *process,
					pid_t tid, int64_t born_nsec)
{
	return add_thread(table, process, tid, NULL, born_nsec);
}

/* With 0 for `born_nsec`, none of them is new. Otherwise it is the leader's. */
static void list_threads(struct process_table *table, struct process *process, int64_t born_nsec)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", process->pid);
	int64_t others_born_nsec = born_nsec ? kernel_now() : 0;
	array_for_each (tid, &tids) {
		/* A leader that has exited stays listed until the whole process has. */
		struct thread_files leader = {.pid = process->pid, .tid = process->pid};
		if (*tid != process->pid)
			process_table_add_thread(table, process, *tid, others_born_nsec);
		else if (thread_files_read_state(&leader) != THREAD_GONE)
			process_table_add_thread(table, process, *tid, born_nsec);
	}
}

static void list_new_threads(struct process_table *table, struct process *process)
{
	list_threads(table, process, table->has_started ? kernel_now() : 0);
}

static struct process *add_process(struct process_table *table, pid_t pid, pid_t parent_pid,
				   int64_t born_nsec)
{
	struct process *process = xcalloc(1, table->process_size);
	process->pid = pid;
	process->parent_pid = parent_pid;
	process->is_defined = defines_at_once(table);
	process->has_cpu_clock = kernel_process_clock(pid, &process->cpu_clock);
	set_parent(process, process_table_find(table, parent_pid));
	map_put(&table->by_pid, (uint64_t)pid, process);
	list_add(&table->processes, IN_TABLE, process);
	list_add(&table->active, BY_ACTIVITY, process);

	struct process_event added = {PROCESS_ADDED, process, .born_nsec = born_nsec};
	if (!born_nsec && process->has_cpu_clock)
		added.schedstat.cpu_nsec = process_read_cpu_nsec(process);
	array_push(&table->events, added);
	return process;
}

struct process *process_table_add(struct process_table *table, pid_t pid, int64_t born_nsec)
{
	struct process_stat stat;
	struct process *process = process_table_find(table, pid);
	if (process || !process_stat_read(pid, &stat))
		return process;
	process = add_process(table, pid, stat.parent_pid, born_nsec);
	list_threads(table, process, born_nsec);
	title_init(process, table->programs.buffer, !born_nsec);
	return process;
}

void process_table_add_match(struct process_table *table, pid_t pid, int64_t born_nsec)
{
	struct process *process = process_table_add(table, pid, born_nsec);
	if (process)
		process->is_matched = true;
}

struct process *process_table_add_fork(struct process_table *table, pid_t pid,
				       struct process *parent, const char *name, bool is_matched,
				       int64_t born_nsec)
{
	struct process *process = add_process(table, pid, parent->pid, born_nsec);
	process->is_matched = is_matched;
	const struct thread *thread = add_thread(table, process, pid, name, born_nsec);
	title_inherit(process, parent, name ? NULL : thread->name.text, table->programs.buffer);
	return process;
}

void process_table_link_parents(struct process_table *table, bool follows_children)
{
	array_for_each (process, &table->processes) {
		if (!(*process)->parent)
			set_parent(*process, process_table_find(table, (*process)->parent_pid));
		(*process)->is_matched &= !(follows_children && (*process)->parent);
	}
}

void process_table_recount(struct process_table *table, struct process *process)
{
	/* The folder has a link for each thread, and two of its own (proc_task_getattr). */
	nlink_t links = procfs_stat("%d/task", process->pid).st_nlink;
	if (links > 0 && links != process_thread_count(process) + 2)
		list_new_threads(table, process);
}

void process_table_drop(struct process_table *table, struct process *process)
{
	process->is_dropped = true;
	process_table_note_other_child(process->parent);
	process_table_make_active(table, process);
}

void process_table_note_other_child(struct process *parent)
{
	if (parent)
		parent->has_other_children = true;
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
	table->ended[thread->files.tid % REMEMBERED_ENDS] =
		(struct ended_thread){thread->files.tid, kernel_now()};
	queue_event(table, THREAD_REMOVED, thread->process, thread);
}

static void remove_threads(struct process_table *table, struct process *process)
{
	for (size_t i = 0; i < process_thread_count(process); i++)
		remove_thread(table, process_thread(process, i));
	array_deinit(&process->active);
	array_deinit(&process->idle);
}

static void remove_process(struct process_table *table, struct process *process)
{
	remove_threads(table, process);
	while (process->children.count > 0)
		set_parent(process->children.items[0], NULL);
	set_parent(process, NULL);
	map_remove(&table->by_pid, (uint64_t)process->pid);
	list_remove(&table->processes, IN_TABLE, process);
	list_remove(process->is_idle ? &table->idle : &table->active, BY_ACTIVITY, process);
	queue_event(table, PROCESS_REMOVED, process, NULL);
}

/* A child that is gone was collected by the process, and so is part of what its parent collects. */
static void hand_on_children(struct process_table *table, struct process *process)
{
	for (size_t i = process->children.count; i-- > 0;) {
		struct process *child = process->children.items[i];
		struct process_stat stat;
		set_parent(child, process_stat_read(child->pid, &stat)
					  ? process_table_find(table, stat.parent_pid)
					  : process->parent);
	}
}

static void prune_process(struct process_table *table, struct process *process)
{
	if (process->is_dropped) {
		remove_threads(table, process);
		queue_event(table, PROCESS_ENDED, process, NULL);
		return;
	}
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
		list_new_threads(table, process);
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
	for (size_t i = table->active.count; i-- > 0;)
		prune_process(table, table->active.items[i]);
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
		hand_on_children(table, event.process);
		remove_process(table, event.process);
	} else if (event.kind == PROCESS_REMOVED) {
		program_deinit(&event.process->program);
		title_deinit(event.process);
		array_deinit(&event.process->children);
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

void process_table_define(struct process_table *table, struct process *process)
{
	if (process->is_defined)
		return;
	process->is_defined = true;
	title_define(process, table->programs.buffer);
}

void process_table_define_thread(struct process_table *table, struct thread *thread)
{
	if (thread->is_defined)
		return;
	thread->is_defined = true;
	process_table_define(table, thread->process);
	thread_name_define(thread, table->programs.buffer);
}

void process_table_restate(struct process_table *table)
{
	array_for_each (process, &table->processes) {
		title_define(*process, table->programs.buffer);
		for (size_t i = 0; i < process_thread_count(*process); i++)
			thread_name_define(process_thread(*process, i), table->programs.buffer);
	}
}
