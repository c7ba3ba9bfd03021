#include "cli/child.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/prerequisites.h"
#include "cli/signals.h"
#include "record/heap_channel.h"
#include "record/modes.h"
#include "target/denial.h"
#include "target/inherited_events.h"

#include <sys/prctl.h>
#include <sys/wait.h>

enum { EXIT_SIGNAL_BASE = 128 };

/* timeout(1) and service managers signal one process, and the whole group just after. */
#define GROUP_GRACE_NSEC (20 * NSEC_PER_MSEC)

static int failed(const struct error *error, int status)
{
	say("%s", error->message);
	return status;
}

static int failed_to_run(const struct error *error)
{
	if (!error->number)
		return failed(error, EXIT_SPROF_FAILED);
	return failed(error, error->number == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

/*
 * Under Yama, an orphan that went to init could no longer be read. Elsewhere orphans are left to
 * go their usual way, since they can see who their parent is. sprof may also be init itself, or
 * have been started as a subreaper.
 */
static bool adopt_orphans(const struct record_settings *settings)
{
	if (settings->children && denial_spares_only_descendants())
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	int is_subreaper = 0;
	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

int child_start(struct child *child, struct record_settings *settings,
		struct launch_request request)
{
	struct error error;
	const char *name = settings->command[0];
	AUTO_FREE char *program = launch_find_program(name, &error);
	if (!program)
		return failed_to_run(&error);

	request.program = program;
	request.arguments = settings->command;
	request.environment = environ;
	if (settings->mode == MODE_HEAP) {
		settings->heap_channel = heap_channel_create(program, settings, &error);
		if (!settings->heap_channel)
			return failed(&error, EXIT_SPROF_FAILED);
		request.environment = heap_channel_environment(settings->heap_channel);
	}

	struct launch launch;
	child->adopts_orphans = adopt_orphans(settings);
	if (!launch_prepare(&launch, &request, &error))
		return failed(&error, EXIT_SPROF_FAILED);
	array_push(&settings->selection.pids, launch.pid);
	if (!prerequisites_check_targets(settings, &error)) {
		launch_abandon(&launch);
		return failed(&error, EXIT_SPROF_FAILED);
	}
	group_signal_probe_start(&child->probe);
	settings->early_events = mode_attach_early_events(settings);
	settings->launch_nsec = now_nsec();
	if (!launch_release(&launch, name, &error)) {
		inherited_events_destroy(TAKE(settings->early_events));
		group_signal_probe_stop(&child->probe);
		return failed_to_run(&error);
	}
	child->pid = launch.pid;
	return 0;
}

void child_relay(struct child *child, int signal)
{
	struct timespec grace = timespec_from_nsec(GROUP_GRACE_NSEC);
	nanosleep(&grace, NULL);
	bool group_had_it = group_signal_probe_saw(&child->probe, signal);
	if (group_had_it)
		signals_discard(signal);
	/* Without a probe, assume that a foreground job has had its terminal's signals. */
	if (!child->probe.pid && (signal == SIGINT || signal == SIGQUIT))
		group_had_it = in_foreground();
	if (!group_had_it || getpgid(child->pid) != getpgrp())
		kill(child->pid, signal);
}

int child_stop_signal(const struct child *child)
{
	siginfo_t info = {0};
	waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
	bool stopped = info.si_pid && info.si_code == CLD_STOPPED && signal_stops(info.si_status);
	return stopped ? info.si_status : 0;
}

void child_terminate(struct child *child)
{
	if (!child->pid || child->was_terminated)
		return;
	child->was_terminated = true;
	kill(child->pid, SIGTERM);
	/* A stopped process would not act on it. The stop may be the sampler's, and must stay. */
	siginfo_t info = {0};
	waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
	if (info.si_pid)
		kill(child->pid, SIGCONT);
}

/* It looks before it takes, since the command's status and the sampler's stops must stay. */
void child_reap_orphans(struct child *child)
{
	while (child->adopts_orphans) {
		siginfo_t info = {0};
		waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD);
		if (!info.si_pid || info.si_pid == child->pid || info.si_code == CLD_TRAPPED)
			return;
		if (info.si_pid == child->probe.pid)
			group_signal_probe_stop(&child->probe);
		else
			waitpid(info.si_pid, NULL, WNOHANG);
	}
}

bool child_has_ended(const struct child *child)
{
	siginfo_t info = {0};
	waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT);
	return info.si_pid && info.si_code != CLD_TRAPPED;
}

bool child_collect(struct child *child, int *status)
{
	siginfo_t info = {0};
	if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG) == 0 && !info.si_pid)
		return false;
	*status = info.si_code == CLD_EXITED ? info.si_status : EXIT_SIGNAL_BASE + info.si_status;
	child->fatal_signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
	group_signal_probe_stop(&child->probe);
	child->pid = 0;
	return true;
}
