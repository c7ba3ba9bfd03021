/* The ways in which processes and threads begin and end. usage: family NAME [NUMBER] */
#include "work.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define WORK_SECONDS 0.3

SPINNER(parent_work)
SPINNER(child_work)
SPINNER(after_exec)
SPINNER(after_leader)

static char *self;
static int number;

static void expect_status(pid_t child, int expected)
{
	int status;
	if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != expected)
		abort();
}

static void new_program(void)
{
	after_exec(WORK_SECONDS);
}

static void forks(void)
{
	pid_t child = fork();
	if (child == 0) {
		child_work(WORK_SECONDS);
		_exit(7);
	}
	parent_work(WORK_SECONDS);
	expect_status(child, 7);
}

/* The parent cannot be stopped until the child has called exec. */
static void vforks(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t child = vfork();
	if (child == 0) {
		child_work(WORK_SECONDS);
		execl(self, self, "after_exec", NULL);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	expect_status(child, 0);
}

static void *spin_for_good(void *unused)
{
	spin_on(CLOCK_MONOTONIC, 1e6);
	return unused;
}

static void *exec_again(void *unused)
{
	char left[16];
	snprintf(left, sizeof left, "%d", number - 1);
	spin_on(CLOCK_THREAD_CPUTIME_ID, 0.001);
	execl(self, self, number > 1 ? "exec_from_thread" : "after_exec", left, NULL);
	abort();
	return unused;
}

/* NUMBER times over, while other threads run. */
static void exec_from_thread(void)
{
	start_thread(spin_for_good, NULL);
	start_thread(exec_again, NULL);
	spin_for_good(NULL);
}

static void *outlive_leader(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	announce("ready");
	await_end_of_input();
	after_leader(WORK_SECONDS);
	exit(5);
}

static void leader_exits(void)
{
	static pthread_t leader;
	leader = pthread_self();
	start_thread(outlive_leader, &leader);
	pthread_exit(NULL);
}

static void *work_then_exec(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	after_leader(WORK_SECONDS);
	execl(self, self, "after_exec", NULL);
	abort();
}

static void exec_without_leader(void)
{
	static pthread_t leader;
	leader = pthread_self();
	start_thread(work_then_exec, &leader);
	pthread_exit(NULL);
}

/* The grandchild's parent is gone within microseconds. */
static void orphans(void)
{
	int done[2];
	char nothing;
	if (pipe(done) != 0)
		abort();
	if (fork() == 0) {
		if (fork() == 0)
			child_work(WORK_SECONDS);
		_exit(0);
	}
	close(done[1]);
	if (read(done[0], &nothing, 1) != 0)
		abort();
}

/* As a script waits for a daemon. A zombie that nobody reaps would keep it waiting for ever. */
static void awaits_orphans(void)
{
	int ids[2];
	pid_t orphan;
	if (pipe(ids) != 0)
		abort();
	if (fork() == 0) {
		for (int i = 0; i < number; i++) {
			if ((orphan = fork()) == 0) {
				child_work(i == 0 ? WORK_SECONDS : 0);
				_exit(9);
			}
			if (write(ids[1], &orphan, sizeof orphan) != sizeof orphan)
				abort();
		}
		_exit(0);
	}
	close(ids[1]);
	while (read(ids[0], &orphan, sizeof orphan) == sizeof orphan)
		while (kill(orphan, 0) == 0)
			usleep(1000);
	exit(6);
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	announce("ready");
	await_end_of_input();
	parent_work(WORK_SECONDS);
}

static void turns_undumpable(void)
{
	parent_work(WORK_SECONDS);
	prctl(PR_SET_DUMPABLE, 0);
	pause();
}

static void traces_child(void)
{
	pid_t child = fork();
	if (child == 0)
		pause();
	ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL);
	printf("%d\n", child);
	fflush(stdout);
	await_end_of_input();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"forks", forks},
		{"vforks", vforks},
		{"after_exec", new_program},
		{"exec_from_thread", exec_from_thread},
		{"leader_exits", leader_exits},
		{"exec_without_leader", exec_without_leader},
		{"orphans", orphans},
		{"awaits_orphans", awaits_orphans},
		{"undumpable", undumpable},
		{"turns_undumpable", turns_undumpable},
		{"traces_child", traces_child},
		{NULL, NULL},
	};
	self = argv[0];
	number = argc > 2 ? atoi(argv[2]) : 0;
	play(scenarios, argv[1]);
	return 0;
}
