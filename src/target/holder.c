#include "target/holder.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/pinning.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* A caller that slept would leave its CPU idle, and the held thread would be moved there. */
#define SPIN_NSEC (100 * NSEC_PER_USEC)
/* An action that takes this long may have been preempted in its turn. */
#define SLOW_ACTION_NSEC (2 * NSEC_PER_MSEC)

/* Any other state is a posted task: the descriptor that starts it. */
enum { IDLE = -1, RUNNING = -2, DONE = -3, ENDING = -4 };

struct holder {
	pthread_t thread;
	int epoll_fd;
	int wake_fd;
	int cpu; /* that it is pinned to, or -1 */
	struct holder_task task;
	atomic_int state;
	atomic_bool caller_sleeps;
};

static void *serve(void *argument)
{
	struct holder *holder = argument;
	pthread_setname_np(pthread_self(), "holder");
	while (holder->state != ENDING) {
		struct epoll_event event;
		if (epoll_wait(holder->epoll_fd, &event, 1, -1) != 1)
			continue;
		int posted = event.data.fd;
		if (!atomic_compare_exchange_strong(&holder->state, &posted, RUNNING))
			continue;
		struct timespec delay = timespec_from_nsec(holder->task.delay_nsec);
		if (holder->task.delay_nsec > 0)
			nanosleep(&delay, NULL);
		holder->task.action(holder->task.context);
		holder->state = DONE;
		/* The held thread pays for each system call here. */
		if (holder->caller_sleeps)
			syscall(SYS_futex, &holder->state, FUTEX_WAKE_PRIVATE, 1);
	}
	return NULL;
}

static bool watch(const struct holder *holder, int fd)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = fd};
	return epoll_ctl(holder->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void free_holder(struct holder *holder)
{
	cleanup_close(&holder->epoll_fd);
	cleanup_close(&holder->wake_fd);
	free(holder);
}

struct holder *holder_create(void)
{
	struct holder *holder = xcalloc(1, sizeof *holder);
	holder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	holder->wake_fd = eventfd(0, EFD_CLOEXEC);
	holder->cpu = -1;
	holder->state = IDLE;
	if (holder->epoll_fd >= 0 && holder->wake_fd >= 0 && watch(holder, holder->wake_fd)) {
		errno = pthread_create(&holder->thread, NULL, serve, holder);
		if (errno == 0)
			return holder;
	}
	free_holder(holder);
	return NULL;
}

static bool pin(struct holder *holder, int cpu)
{
	if (cpu == holder->cpu)
		return true;
	bool pinned = pin_thread(holder->thread, cpu);
	holder->cpu = pinned ? cpu : -1;
	return pinned;
}

/* A real-time thread can keep the holder off its CPU for good, but the caller's is free. */
static void move_to_caller(struct holder *holder)
{
	pin(holder, sched_getcpu());
}

void holder_destroy(struct holder *holder)
{
	if (!holder)
		return;
	move_to_caller(holder);
	holder->state = ENDING;
	eventfd_write(holder->wake_fd, 1);
	pthread_join(holder->thread, NULL);
	free_holder(holder);
}

bool holder_post(struct holder *holder, const struct holder_task *task)
{
	if (!pin(holder, task->cpu))
		return false;
	holder->task = *task;
	bool at_once = task->trigger_fd < 0;
	holder->state = at_once ? holder->wake_fd : task->trigger_fd;
	if (at_once)
		eventfd_write(holder->wake_fd, 1);
	else
		watch(holder, task->trigger_fd);
	return true;
}

/* Returns false if the task is not done by then. */
static bool sleep_until_done(struct holder *holder, int64_t until_nsec)
{
	struct timespec until = timespec_from_nsec(until_nsec);
	for (int state; (state = holder->state) != DONE;) {
		if (now_nsec() >= until_nsec)
			return false;
		holder->caller_sleeps = true;
		syscall(SYS_futex, &holder->state, FUTEX_WAIT_BITSET_PRIVATE, state, &until, NULL,
			FUTEX_BITSET_MATCH_ANY);
		holder->caller_sleeps = false;
	}
	return true;
}

static bool cancel(struct holder *holder)
{
	int posted = holder->task.trigger_fd < 0 ? holder->wake_fd : holder->task.trigger_fd;
	return atomic_compare_exchange_strong(&holder->state, &posted, IDLE);
}

bool holder_await(struct holder *holder, int64_t until_nsec)
{
	if (sched_getcpu() != holder->cpu) {
		int64_t spin_until_nsec =
			MIN(until_nsec, now_nsec() + SPIN_NSEC + holder->task.delay_nsec);
		while (holder->state != DONE && now_nsec() < spin_until_nsec)
			continue;
	}
	bool has_run = sleep_until_done(holder, until_nsec) || !cancel(holder);
	while (has_run && !sleep_until_done(holder, now_nsec() + SLOW_ACTION_NSEC))
		move_to_caller(holder);
	if (holder->task.trigger_fd >= 0)
		epoll_ctl(holder->epoll_fd, EPOLL_CTL_DEL, holder->task.trigger_fd, NULL);
	return has_run;
}
