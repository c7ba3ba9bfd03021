#include "record/process/discovery.h"

#include "base/clock.h"
#include "target/group_signal_probe.h"

#include <unistd.h>

enum {
	SCAN_TIME_DIVISOR = 20,	   /* scans for what was missed may take 5% of the time */
	MATCH_TIME_DIVISOR = 1000, /* and those for old processes that have come to match, 0.1% */
	/* About what it takes to start a thread. It matters only at rates above 20 kHz. */
	LEAST_POLL_GAP_NSEC = 50000,
};

#define LEAST_MATCH_GAP_NSEC (250 * NSEC_PER_MSEC)
#define LONGEST_MATCH_GAP_NSEC (10 * NSEC_PER_SEC)
/* Over a longer time, the start that /proc gives is the better guess. */
#define SHORT_GAP_NSEC (15 * NSEC_PER_MSEC)

void discovery_init(struct discovery *discovery, struct process_table *table,
		    const struct selection *selection, bool follow_children, pid_t last_id,
		    int64_t since_nsec)
{
	*discovery = (struct discovery){.table = table,
					.follows_children = follow_children,
					.has_selectors = selection_has_selectors(selection),
					.complete_nsec = since_nsec};
	matcher_init(&discovery->matcher, table, selection);
	new_thread_watch_init(&discovery->watch, last_id);
}

void discovery_deinit(struct discovery *discovery)
{
	matcher_deinit(&discovery->matcher);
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

/* For a thread that was not there when discovery was last complete. 0 before the recording. */
static int64_t birth_of(const struct discovery *discovery, pid_t tid, int64_t now_nsec)
{
	int64_t since_nsec = discovery->complete_nsec;
	struct process_stat stat;
	if (!discovery->table->has_started)
		return 0;
	if (now_nsec - since_nsec < SHORT_GAP_NSEC || !process_stat_read(tid, &stat))
		return since_nsec + (now_nsec - since_nsec) / 2;
	return MIN(MAX(stat.start_nsec, since_nsec), now_nsec);
}

/* Returns whether it was added. */
static bool add_if_descendant(struct discovery *discovery, const struct thread_ids *ids,
			      bool is_new, int64_t now_nsec)
{
	struct process_table *table = discovery->table;
	/* sprof descends from the shell that it may be asked to sample. */
	if (!discovery->follows_children || process_table_find(table, ids->pid) ||
	    ids->pid == getpid())
		return false;
	if (!process_table_find(table, ids->parent_pid) && !(is_new && is_our_orphan(table, ids)))
		return false;
	/* An old zombie has been recorded before. At the start, it is needed for its parent's
	 * total. */
	if (!is_new && table->has_started && process_read_life(ids->pid) == LIFE_ENDED)
		return false;
	int64_t born_nsec = birth_of(discovery, ids->pid, now_nsec);
	struct process *parent = process_table_find(table, ids->parent_pid);
	/* Its other threads have later ids. */
	if (is_new && parent && ids->tid == ids->pid)
		return process_table_add_fork(table, ids->pid, parent, NULL, false, born_nsec);
	return process_table_add(table, ids->pid, born_nsec);
}

static void add_new(struct discovery *discovery, const struct thread_ids *ids, int64_t now_nsec)
{
	struct process *process = process_table_find(discovery->table, ids->pid);
	if (process && ids->tid != ids->pid)
		process_table_add_thread(discovery->table, process, ids->tid,
					 birth_of(discovery, ids->tid, now_nsec));
	else if (!add_if_descendant(discovery, ids, true, now_nsec) && discovery->has_selectors &&
		 ids->tid == ids->pid)
		matcher_add_candidate(&discovery->matcher, ids->pid,
				      birth_of(discovery, ids->pid, now_nsec));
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
			found |= add_if_descendant(discovery, other, false, kernel_now());
	}
}

/* The pause is by the CPU time that a scan took, since sprof may have been kept waiting. */
static void match_all(struct discovery *discovery)
{
	struct process_table *table = discovery->table;
	int64_t cpu_nsec = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID);
	size_t before = table->processes.count;
	matcher_scan(&discovery->matcher,
		     table->has_started ? discovery->complete_nsec : INT64_MAX);
	cpu_nsec = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID) - cpu_nsec;
	int64_t gap_nsec = table->has_started ? cpu_nsec * MATCH_TIME_DIVISOR : 0;
	discovery->match_due_nsec =
		kernel_now() + MIN(MAX(gap_nsec, LEAST_MATCH_GAP_NSEC), LONGEST_MATCH_GAP_NSEC);
	if (table->processes.count == before)
		return;
	if (discovery->follows_children)
		find_descendants(discovery);
	process_table_link_parents(table, discovery->follows_children);
}

void discovery_scan(struct discovery *discovery)
{
	/* One that is idle has started no thread, or its clock will show that it ran. */
	array_for_each (process, &discovery->table->active)
		process_table_recount(discovery->table, *process);
	if (discovery->has_selectors)
		match_all(discovery);
	if (discovery->follows_children)
		find_descendants(discovery);
	process_table_link_parents(discovery->table, discovery->follows_children);
}

void discovery_note_calm(struct discovery *discovery, int64_t nsec)
{
	if (!discovery->scan_wanted)
		discovery->complete_nsec = MAX(discovery->complete_nsec, nsec);
}

void discovery_poll(struct discovery *discovery, int64_t now_nsec)
{
	if (now_nsec < discovery->poll_due_nsec)
		return;
	discovery->poll_due_nsec = now_nsec + LEAST_POLL_GAP_NSEC;
	discovery->scan_wanted |= !new_thread_watch_poll(&discovery->watch);
	array_for_each (awaited, &discovery->watch.awaited)
		awaited->is_known = awaited_id_is_due(awaited) &&
				    process_table_has_seen(discovery->table, awaited->id, now_nsec);
	new_thread_watch_read(&discovery->watch);
	array_for_each (ids, &discovery->watch.found)
		add_new(discovery, ids, now_nsec);
	matcher_check_candidates(&discovery->matcher, now_nsec);

	if (discovery->scan_wanted && now_nsec >= discovery->scan_due_nsec) {
		int64_t start = kernel_now();
		discovery_scan(discovery);
		discovery->scan_wanted = false;
		discovery->scan_due_nsec = start + (kernel_now() - start) * SCAN_TIME_DIVISOR;
	} else if (discovery->has_selectors && now_nsec >= discovery->match_due_nsec) {
		match_all(discovery);
	}
	if (!discovery->scan_wanted)
		discovery->complete_nsec = now_nsec;
}
