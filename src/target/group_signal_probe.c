#include "target/group_signal_probe.h"

#include "base/cleanup.h"
#include "target/cat.h"
#include "target/procfs.h"
#include "target/signals.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

/* A probe and the one that replaces it. The lock is held from before a probe has its id. */
static pid_t latest_pids[2];
static pthread_mutex_t latest_lock = PTHREAD_MUTEX_INITIALIZER;

bool group_signal_probe_has_pid(pid_t pid)
{
	pthread_mutex_lock(&latest_lock);
	bool has_pid = pid == latest_pids[0] || pid == latest_pids[1];
	pthread_mutex_unlock(&latest_lock);
	return has_pid;
}

/* The probe is cat on a pipe, so it ends when sprof does. */
void group_signal_probe_start(struct group_signal_probe *probe)
{
	int ends[2];
	*probe = (struct group_signal_probe){.stdin_fd = -1};
	if (pipe2(ends, O_CLOEXEC) != 0)
		return;
	AUTO_CLOSE int reading = ends[0];
	probe->stdin_fd = ends[1];

	pthread_mutex_lock(&latest_lock);
	probe->pid = cat_start(reading, -1, true);
	latest_pids[1] = latest_pids[0];
	latest_pids[0] = probe->pid;
	pthread_mutex_unlock(&latest_lock);
}

void group_signal_probe_stop(struct group_signal_probe *probe)
{
	cleanup_close(&probe->stdin_fd);
	if (probe->pid > 0) {
		kill(probe->pid, SIGKILL);
		waitpid(probe->pid, NULL, 0);
	}
	probe->pid = 0;
}

static uint64_t pending_in(pid_t pid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", pid);
	return procfs_status_mask(status, "ShdPnd");
}

bool group_signal_probe_saw(struct group_signal_probe *probe, int signal)
{
	uint64_t bit = signal_bit(signal);
	if (pending_in(probe->pid) & bit) {
		/*
		 * A pending signal cannot be cleared from outside, so the probe is replaced. The
		 * new one starts before the old one ends, so that no signal is missed.
		 */
		AUTO(group_signal_probe_stop) struct group_signal_probe used = *probe;
		group_signal_probe_start(probe);
		probe->seen = used.seen | pending_in(used.pid);
	}
	bool saw = probe->seen & bit;
	probe->seen &= ~bit;
	return saw;
}
