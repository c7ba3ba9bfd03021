#include "record/discovery.h"

#include "base/clock.h"
#include "record/census.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sweeps take at most one part in this many of the time. */
enum { SWEEP_RARITY = 20 };

void discovery_init(struct discovery *discovery, pid_t last_id)
{
	*discovery = (struct discovery){0};
	birth_watch_init(&discovery->watch, last_id);
}

void discovery_deinit(struct discovery *discovery)
{
	birth_watch_deinit(&discovery->watch);
}

static bool share_standard_error(pid_t one, pid_t other)
{
	struct stat first = procfs_stat_fd(one, STDERR_FILENO);
	struct stat second = procfs_stat_fd(other, STDERR_FILENO);
	return first.st_ino && first.st_ino == second.st_ino && first.st_dev == second.st_dev;
}

/*
 * A process whose parent exited at once already belongs to init, or to a reaper in another
 * session. Its process group then still tells whose it is, unless a script shares that group.
 */
static bool is_our_orphan(const struct sampler *sampler, const struct birth *birth)
{
	if (birth->parent_pid != 1 && kernel_getsid(birth->parent_pid) == kernel_getsid(birth->pid))
		return false;
	pid_t group = kernel_getpgid(birth->pid);
	if (group <= 0 || group == kernel_getpgid(birth->parent_pid))
		return false;
	bool group_is_ours = group == getpid() || census_find_process(sampler, group);
	array_for_each (process, &sampler->processes)
		if (kernel_getpgid((*process)->pid) == group &&
		    (group_is_ours || share_standard_error((*process)->pid, birth->pid)))
			return true;
	return false;
}

/* Returns whether it is a new process to follow. */
static bool adopt(struct sampler *sampler, const struct birth *birth, bool newborn)
{
	struct process *process = census_find_process(sampler, birth->pid);
	if (process && birth->tid != birth->pid)
		census_thread(sampler, process, birth->tid);
	/* sprof descends from the shell that it may be asked to sample. */
	if (process || !sampler->settings->children || birth->pid == getpid())
		return false;
	/* An old zombie has been followed and counted before. */
	bool ours = census_find_process(sampler, birth->parent_pid)
			    ? newborn || !census_has_ended(birth->pid)
			    : newborn && is_our_orphan(sampler, birth);
	return ours && census_process(sampler, birth->pid);
}

static void find_descendants(struct sampler *sampler)
{
	AUTO_ARRAY pid_list pids = {0};
	AUTO_ARRAY ARRAY(struct birth) strangers = {0};
	procfs_list(&pids, ".");
	array_for_each (pid, &pids) {
		struct birth birth;
		if (!census_find_process(sampler, *pid) && birth_describe(*pid, &birth))
			array_push(&strangers, birth);
	}
	/* Once ids have wrapped around, a child may come before its parent. */
	for (bool found = true; found;) {
		found = false;
		array_for_each (stranger, &strangers)
			found |= adopt(sampler, stranger, false);
	}
}

void discovery_sweep(struct sampler *sampler)
{
	array_for_each (process, &sampler->processes)
		discovery_recount(sampler, *process);
	if (sampler->settings->children)
		find_descendants(sampler);
}

void discovery_recount(struct sampler *sampler, struct process *process)
{
	/* The folder has a link for each thread, and two of its own. */
	nlink_t links = procfs_stat("%d/task", process->pid).st_nlink;
	if (links > 0 && links != process->active.count + process->parked.count + 2)
		census_list_threads(sampler, process);
}

/* About what it takes to start a thread. It matters only at rates above 20 kHz. */
enum { LEAST_POLL_GAP_NSEC = 50000 };

void discovery_poll(struct discovery *discovery, struct sampler *sampler)
{
	if (sampler->tick_nsec < discovery->poll_due_nsec)
		return;
	discovery->poll_due_nsec = sampler->tick_nsec + LEAST_POLL_GAP_NSEC;
	discovery->sweep_wanted |= !birth_watch_poll(&discovery->watch);
	array_for_each (birth, &discovery->watch.births)
		adopt(sampler, birth, true);

	if (discovery->sweep_wanted && sampler->tick_nsec >= discovery->sweep_due_nsec) {
		int64_t start = kernel_now();
		discovery_sweep(sampler);
		discovery->sweep_wanted = false;
		discovery->sweep_due_nsec = start + (kernel_now() - start) * SWEEP_RARITY;
	}
}
