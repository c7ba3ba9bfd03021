/* Allocates while it forks, execs, takes signals, or outlives its profiler. */
#include "allocating.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#define BIG (16 * MIB)

static void await(pid_t child)
{
	int status;
	REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

SITE void *in_parent(void)
{
	return opaque(malloc(BIG));
}

SITE void in_child(void)
{
	opaque(malloc(2 * BIG));
	opaque(malloc(2 * BIG));
}

/* Each child frees its copy of the parent's block, and leaks two of its own. */
static void forks(void)
{
	void *inherited = in_parent();
	for (int i = 0; i < 5; i++) {
		pid_t child = fork();
		if (child == 0) {
			free(inherited);
			in_child();
			_exit(0);
		}
		await(child);
	}
}

SITE void before_exec(void)
{
	opaque(malloc(BIG));
	opaque(malloc(BIG));
}

SITE void after_exec(void)
{
	opaque(malloc(BIG));
}

static void execs(void)
{
	before_exec();
	execl("/proc/self/exe", "again", "execs_by_search", NULL);
}

static void execs_by_search(void)
{
	execlp("/proc/self/exe", "again", "execs_with_environment", NULL);
}

static void execs_with_environment(void)
{
	execle("/proc/self/exe", "again", "after_exec", NULL, environ);
}

static void closes_everything(void)
{
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	execs();
}

static atomic_int signals;

SITE void on_timer(int number)
{
	(void)number;
	munmap(mmap(NULL, BIG, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BIG);
	signals++;
}

SITE void *load_and_unwind(void *unused)
{
	for (int i = 0; i < 200; i++) {
		void *frames[16];
		backtrace(frames, 16);
		dlclose(dlopen("libm.so.6", RTLD_NOW));
	}
	return unused;
}

SITE void *fork_often(void *unused)
{
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();
		if (child == 0)
			_exit(!opaque(malloc(BIG)));
		await(child);
	}
	return unused;
}

SITE void steady(void)
{
	for (int i = 0; i < 1000; i++)
		free(opaque(malloc(BIG)));
}

/* All that could deadlock with a sample, at once. */
static void turmoil(void)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART},
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
	pthread_t loader, forker;
	pthread_create(&loader, NULL, load_and_unwind, NULL);
	pthread_create(&forker, NULL, fork_often, NULL);
	steady();
	pthread_join(loader, NULL);
	pthread_join(forker, NULL);
	while (signals == 0)
		pause();
}

/* More samples between the two meetings than the channel can queue. */
static void flood(void)
{
	void *freed = in_parent();
	meet("ready");
	for (int i = 0; i < 20; i++)
		steady();
	free(freed);
	meet("done");
}

SITE void *in_worker(void *unused)
{
	(void)unused;
	return opaque(malloc(2 * BIG));
}

static void run_worker(void)
{
	pthread_t worker;
	pthread_create(&worker, NULL, in_worker, NULL);
	pthread_join(worker, NULL);
}

static void brief_workers(void)
{
	for (int i = 0; i < 50; i++)
		run_worker();
}

static void holds(void)
{
	run_worker();
	void *block = in_parent();
	meet("holding");
	free(block);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"forks", forks},
		{"execs", execs},
		{"execs_by_search", execs_by_search},
		{"execs_with_environment", execs_with_environment},
		{"after_exec", after_exec},
		{"closes_everything", closes_everything},
		{"turmoil", turmoil},
		{"flood", flood},
		{"holds", holds},
		{"brief_workers", brief_workers},
		{0},
	};
	play(scenarios, argv[argc > 0]);
	return 0;
}
