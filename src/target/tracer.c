#include "target/tracer.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "target/kernel.h"
#include "target/syscalls.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>

enum {
	ERESTARTNOHAND = 514, /* the kernel's own: restart the call unless a handler runs */
	SPIN_NSEC = 40000,
	MOST_SPINS_SKIPPED = 256,
	PROMPT_NSEC = 300000,
	REAPER_PERIOD_NSEC = 50000000,
};

struct attachment {
	pid_t pid;
	pid_t tid;
	int64_t since_nsec;
};

struct tracer {
	pid_t own_child;
	int64_t quiet_nsec; /* when it was last seen that no thread had stopped, or one woke us */
	int64_t spin_until_nsec;
	unsigned spins_to_skip;
	unsigned spin_backoff;

	pthread_t reaper;
	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t closing;
	bool closed;
	ARRAY(struct attachment) attached;
};

/* Never consumes what it sees: a signal that wait has reported is lost if sprof is killed. */
static int peek(idtype_t kind, pid_t id, int events, siginfo_t *info)
{
	info->si_pid = 0;
	return kernel_waitid(kind, id, info, events | WNOHANG | WNOWAIT | __WALL);
}

static bool is_trapped(const siginfo_t *info)
{
	return info->si_pid != 0 && info->si_code == CLD_TRAPPED;
}

/* Collects the thread if it died while attached. Returns whether it is still attached. */
static bool reap(const struct tracer *tracer, struct attachment *attachment)
{
	siginfo_t info;
	if (peek(P_PID, attachment->tid, WEXITED, &info) != 0) {
		/* A thread that calls exec takes over the id of its process. */
		bool was_leader = attachment->tid == attachment->pid;
		attachment->tid = attachment->pid;
		return !was_leader && peek(P_PID, attachment->tid, WEXITED, &info) == 0;
	}
	if (info.si_pid == 0 || is_trapped(&info))
		return true;
	if (attachment->tid != tracer->own_child)
		kernel_waitid(P_PID, attachment->tid, &info, WEXITED | WNOHANG | __WALL);
	return false;
}

static void reap_locked(struct tracer *tracer)
{
	for (size_t i = tracer->attached.count; i-- > 0;)
		if (!reap(tracer, &tracer->attached.items[i]))
			array_swap_remove(&tracer->attached, i);
}

static void reap_all(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	reap_locked(tracer);
	pthread_mutex_unlock(&tracer->lock);
}

/*
 * An exec waits until its attached siblings are reaped, and a seize waits for that exec. So
 * reaping cannot be left to the thread that seizes.
 */
static void *run_reaper(void *argument)
{
	struct tracer *tracer = argument;
	pthread_mutex_lock(&tracer->lock);
	while (!tracer->closed) {
		struct timespec until = timespec_from_nsec(now_nsec() + REAPER_PERIOD_NSEC);
		pthread_cond_clockwait(&tracer->closing, &tracer->lock, CLOCK_MONOTONIC, &until);
		reap_locked(tracer);
	}
	pthread_mutex_unlock(&tracer->lock);
	return NULL;
}

struct tracer *tracer_create(pid_t own_child)
{
	struct tracer *tracer = xcalloc(1, sizeof *tracer);
	tracer->own_child = own_child;
	pthread_mutex_init(&tracer->lock, NULL);
	pthread_cond_init(&tracer->closing, NULL);
	errno = pthread_create(&tracer->reaper, NULL, run_reaper, tracer);
	if (errno == 0)
		return tracer;
	free(tracer);
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	tracer->closed = true;
	pthread_cond_signal(&tracer->closing);
	pthread_mutex_unlock(&tracer->lock);
	pthread_join(tracer->reaper, NULL);
	array_deinit(&tracer->attached);
	free(tracer);
}

bool tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid)
{
	if (kernel_ptrace(PTRACE_SEIZE, tid, 0, NULL) != 0)
		return false;
	int64_t now = kernel_now();
	pthread_mutex_lock(&tracer->lock);
	array_push(&tracer->attached, (struct attachment){pid, tid, now});
	pthread_mutex_unlock(&tracer->lock);

	/* If the id is gone, the thread has just called exec and goes by that of its process. */
	if (kernel_ptrace(PTRACE_INTERRUPT, tid, 0, NULL) != 0)
		kernel_ptrace(PTRACE_INTERRUPT, pid, 0, NULL);

	if (tracer->spins_to_skip > 0)
		tracer->spins_to_skip--;
	else
		tracer->spin_until_nsec = kernel_now() + SPIN_NSEC;
	return true;
}

/* Returns when the thread was asked to stop, or 0 if it is not attached. */
static int64_t asked_at(struct tracer *tracer, pid_t tid)
{
	int64_t since_nsec = 0;
	pthread_mutex_lock(&tracer->lock);
	array_for_each (attachment, &tracer->attached)
		if (attachment->tid == tid)
			since_nsec = attachment->since_nsec;
	pthread_mutex_unlock(&tracer->lock);
	return since_nsec;
}

static void forget_locked(struct tracer *tracer, pid_t tid)
{
	for (size_t i = tracer->attached.count; i-- > 0;)
		if (tracer->attached.items[i].tid == tid)
			array_swap_remove(&tracer->attached, i);
}

bool tracer_is_pending(struct tracer *tracer, pid_t tid)
{
	if (!asked_at(tracer, tid))
		return false;
	/* An exec can put a thread that is not attached in the place of a leader that was. */
	pthread_mutex_lock(&tracer->lock);
	bool pending = kernel_ptrace(PTRACE_INTERRUPT, tid, 0, NULL) == 0;
	if (!pending) {
		reap_locked(tracer);
		pending = kernel_ptrace(PTRACE_INTERRUPT, tid, 0, NULL) == 0;
	}
	if (!pending)
		forget_locked(tracer, tid);
	pthread_mutex_unlock(&tracer->lock);
	return pending;
}

bool tracer_any_pending(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	bool any = tracer->attached.count > 0;
	pthread_mutex_unlock(&tracer->lock);
	return any;
}

static bool poll_trap(struct tracer *tracer, siginfo_t *info)
{
	if (peek(P_ALL, 0, WSTOPPED | __WNOTHREAD, info) == 0 && is_trapped(info))
		return true;
	tracer->quiet_nsec = kernel_now();
	return false;
}

/*
 * A thread on another CPU stops sooner than sprof could sleep and wake. One that needs this CPU
 * is only held up by spinning, so each miss makes the next attempt rarer.
 */
static bool spin_for_trap(struct tracer *tracer, siginfo_t *info)
{
	int64_t until_nsec = tracer->spin_until_nsec;
	tracer->spin_until_nsec = 0;
	if (!until_nsec)
		return poll_trap(tracer, info);
	do {
		if (poll_trap(tracer, info)) {
			tracer->spin_backoff /= 2;
			return true;
		}
	} while (tracer->quiet_nsec < until_nsec);
	tracer->spins_to_skip = tracer->spin_backoff;
	tracer->spin_backoff = MIN(tracer->spin_backoff * 2 + 1, MOST_SPINS_SKIPPED);
	return false;
}

static bool wait_for_trap(struct tracer *tracer, int64_t until_nsec, siginfo_t *info)
{
	for (int64_t left; (left = until_nsec - kernel_now()) > 0;) {
		kernel_wait_for_sigchld(left);
		tracer->quiet_nsec = kernel_now();
		if (poll_trap(tracer, info))
			return true;
		reap_all(tracer);
		if (!tracer_any_pending(tracer))
			break;
	}
	return false;
}

static void read_registers(struct stop *stop)
{
	struct user_regs_struct raw;
	struct iovec set = {&raw, sizeof raw};
	stop->call.number = -1;
	stop->readable = kernel_ptrace(PTRACE_GETREGSET, stop->tid, NT_PRSTATUS, &set) == 0 &&
			 set.iov_len == sizeof raw;
	if (!stop->readable)
		return;
	arch_decode_registers(&raw, &stop->registers, &stop->call);

	/* It was seen running, but entered a call that a stop breaks before the stop landed. */
	if (stop->call.result == -EINTR && syscall_fails_on_stop(stop->call.number)) {
		arch_set_call_result(&raw, -ERESTARTNOHAND);
		stop->restarted =
			kernel_ptrace(PTRACE_SETREGSET, stop->tid, NT_PRSTATUS, &set) == 0;
	}
}

bool tracer_next_stop(struct tracer *tracer, int64_t until_nsec, struct stop *stop)
{
	siginfo_t info;
	if (!tracer_any_pending(tracer) ||
	    (!spin_for_trap(tracer, &info) && !wait_for_trap(tracer, until_nsec, &info)))
		return false;

	/* An event in the high byte marks our interrupt or a job stop; neither is passed on. */
	int64_t now = kernel_now(), asked_nsec = asked_at(tracer, info.si_pid);
	*stop = (struct stop){
		.tid = info.si_pid,
		.signal = info.si_status >> 8 ? 0 : info.si_status,
		.late = now - asked_nsec > PROMPT_NSEC,
	};
	stop->since_nsec = stop->late ? MAX(asked_nsec, tracer->quiet_nsec) : asked_nsec;
	read_registers(stop);
	return true;
}

void tracer_release(struct tracer *tracer, const struct stop *stop)
{
	/* This fails only for a thread that was killed meanwhile, which stays to be reaped. */
	pthread_mutex_lock(&tracer->lock);
	if (kernel_ptrace(PTRACE_DETACH, stop->tid, 0, (void *)(long)stop->signal) == 0)
		forget_locked(tracer, stop->tid);
	pthread_mutex_unlock(&tracer->lock);
}
