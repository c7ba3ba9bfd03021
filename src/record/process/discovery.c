#include "record/process/discovery.h"

#include "target/group_signal_probe.h"

#include <unistd.h>

enum {
	SCAN_TIME_DIVISOR = 20, /* scans may take 5% of the time */
	/* About what it takes to start a thread. It matters only at rates above 20 kHz. */
	LEAST_POLL_GAP_NSEC = 50000,
};

void discovery_init(struct discovery *discovery, struct process_table *table, bool follow_children,
		    pid_t last_id)
{
	*discovery = (struct discovery){.table = table, .follows_children = follow_children};
	new_thread_watch_init(&discovery->watch, last_id);
}

void discovery_deinit(struct discovery *discovery)
{
	new_thread_watch_deinit(&discovery->watch);
}

void discovery_start(struct discovery *discovery)
{
	new_thread_watch_test(&discovery->watch);
}

static bool share_standard_error(pid_t one, pid_t other)
{
	struct stat first = procfs_stat_fd(one, STDERR_FILENO);
	struct stat second = procfs_stat_fd(other, STDERR_FILENO);
	return first.st_ino && first.st_ino == second.st_ino && first.st_dev == second.st_dev;
}

/* An orphan belongs to init, to a subreaper in another session, or to sprof itself. */
static bool is_orphan(const struct thread_ids *ids, pid_t group)
{
	if (ids->parent_pid == getpid())
		return !group_signal_probe_has_pid(ids->pid);
	return (ids->parent_pid == 1 ||
		kernel_getsid(ids->parent_pid) != kernel_getsid(ids->pid)) &&
	       group != kernel_getpgid(ids->parent_pid);
}

/*
 * A process whose parent exited at once is an orphan already. Its process group then still tells
 * whose it is, unless a script shares that group.
 */
static bool is_our_orphan(const struct process_table *table, const struct thread_ids *ids)
{
	pid_t group = kernel_getpgid(ids->pid);
	if (group <= 0 || !is_orphan(ids, group))
		return false;
	bool group_is_ours = group == getpid() || process_table_find(table, group);
	array_for_each (process, &table->processes)
		if (kernel_getpgid((*process)->pid) == group &&
		    (group_is_ours || share_standard_error((*process)->pid, ids->pid)))
			return true;
	return false;
}

/* Adds the thread or its process, if it is to be recorded. Returns true for a process. */
static bool add_if_ours(struct discovery *discovery, const struct thread_ids *ids, bool is_new)
{
	struct process_table *table = discovery->table;
	struct process *process = process_table_find(table, ids->pid);
	if (process && ids->tid != ids->pid)
		process_table_add_thread(table, process, ids->tid);
	/* sprof descends from the shell that it may be asked to sample. */
	if (process || !discovery->follows_children || ids->pid == getpid())
		return false;
	/* An old zombie has been recorded before. */
	bool ours = process_table_find(table, ids->parent_pid)
			    ? is_new || process_read_life(ids->pid) != LIFE_ENDED
			    : is_new && is_our_orphan(table, ids);
	return ours && process_table_add(table, ids->pid);
}

static void find_descendants(struct discovery *discovery)
{
	AUTO_ARRAY pid_list pids = {0};
	AUTO_ARRAY ARRAY(struct thread_ids) others = {0};
	procfs_list(&pids, ".");
	array_for_each (pid, &pids) {
		struct thread_ids ids;
		if (!process_table_find(discovery->table, *pid) && thread_ids_read(*pid, &ids))
			array_push(&others, ids);
	}
	/* Once ids have wrapped around, a child may come before its parent. */
	for (bool found = true; found;) {
		found = false;
		array_for_each (other, &others)
			found |= add_if_ours(discovery, other, false);
	}
}

void discovery_scan(struct discovery *discovery)
{
	array_for_each (process, &discovery->table->processes)
		process_table_recount(discovery->table, *process);
	if (discovery->follows_children)
		find_descendants(discovery);
}

void discovery_poll(struct discovery *discovery, int64_t now_nsec)
{
	if (now_nsec < discovery->poll_due_nsec)
		return;
	discovery->poll_due_nsec = now_nsec + LEAST_POLL_GAP_NSEC;
	discovery->scan_wanted |= !new_thread_watch_poll(&discovery->watch);
	array_for_each (ids, &discovery->watch.found)
		add_if_ours(discovery, ids, true);

	if (discovery->scan_wanted && now_nsec >= discovery->scan_due_nsec) {
		int64_t start = kernel_now();
		discovery_scan(discovery);
		discovery->scan_wanted = false;
		discovery->scan_due_nsec = start + (kernel_now() - start) * SCAN_TIME_DIVISOR;
	}
}
