/* Two threads in a deadlock, one stuck behind them, and three that wait on a condition. */
#include "work.h"

static pthread_mutex_t locks[2], idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t all_hold;

FRAME static void *lock_both(void *name)
{
	int first = strcmp(name, "left") != 0;
	pthread_setname_np(pthread_self(), name);
	pthread_mutex_lock(&locks[first]);
	pthread_barrier_wait(&all_hold);
	pthread_mutex_lock(&locks[!first]);
	return NULL;
}

FRAME static void *queue_behind(void *unused)
{
	pthread_setname_np(pthread_self(), "behind");
	pthread_barrier_wait(&all_hold);
	pthread_mutex_lock(&locks[0]);
	return unused;
}

FRAME static void *wait_for_work(void *unused)
{
	pthread_mutex_lock(&idle_lock);
	for (;;)
		pthread_cond_wait(&never, &idle_lock);
	return unused;
}

/* usage: deadlock plain|recursive|robust */
int main(int argc, char **argv)
{
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	if (argc > 1 && strcmp(argv[1], "recursive") == 0)
		pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
	if (argc > 1 && strcmp(argv[1], "robust") == 0)
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&locks[0], &kind);
	pthread_mutex_init(&locks[1], &kind);
	pthread_barrier_init(&all_hold, NULL, 4);

	start_thread(lock_both, "left");
	start_thread(lock_both, "right");
	start_thread(queue_behind, NULL);
	for (int i = 0; i < 3; i++)
		start_thread(wait_for_work, NULL);
	pthread_barrier_wait(&all_hold);
	announce("ready");
	await_end_of_input();
	return 0;
}
