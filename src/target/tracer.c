#include "target/tracer.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/kernel.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>

enum {
	SPIN_NSEC = 40000,
	MOST_SPINS_SKIPPED = 256,
	PROMPT_NSEC = 300000,
	REAPER_PERIOD_NSEC = 50000000,
};

struct attachment {
	pid_t pid;
	pid_t tid;
	bool is_asked;	    /* to stop for a sample */
	int64_t since_nsec; /* when it was asked, or else last resumed */
	struct repair repair;
};

struct tracer {
	pid_t own_child;
	bool is_leaving;
	int64_t quiet_nsec; /* when it was last seen that no thread had stopped, or one woke us */
	int64_t spin_until_nsec;
	unsigned spins_to_skip;
	unsigned spin_backoff;

	pthread_t reaper;
	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t changed;
	bool was_used; /* until then, the reaper sleeps */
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
		*attachment =
			(struct attachment){attachment->pid, attachment->pid, .is_asked = true,
					    .since_nsec = attachment->since_nsec};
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
	while (!tracer->closed && !tracer->was_used)
		pthread_cond_wait(&tracer->changed, &tracer->lock);
	while (!tracer->closed) {
		struct timespec until = timespec_from_nsec(now_nsec() + REAPER_PERIOD_NSEC);
		pthread_cond_timedwait(&tracer->changed, &tracer->lock, &until);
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
	AUTO(pthread_condattr_destroy) pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&tracer->changed, &monotonic);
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
	pthread_cond_signal(&tracer->changed);
	pthread_mutex_unlock(&tracer->lock);
	pthread_join(tracer->reaper, NULL);
	array_deinit(&tracer->attached);
	free(tracer);
}

static struct attachment *find_locked(struct tracer *tracer, pid_t tid)
{
	array_for_each (attachment, &tracer->attached)
		if (attachment->tid == tid)
			return attachment;
	return NULL;
}

static void forget_locked(struct tracer *tracer, pid_t tid)
{
	for (size_t i = tracer->attached.count; i-- > 0;)
		if (tracer->attached.items[i].tid == tid)
			array_swap_remove(&tracer->attached, i);
}

/* The reaper may move or remove an attachment at any time, so it is used as a copy. */
static bool load(struct tracer *tracer, pid_t tid, struct attachment *copy)
{
	pthread_mutex_lock(&tracer->lock);
	const struct attachment *attachment = find_locked(tracer, tid);
	*copy = attachment ? *attachment : (struct attachment){.pid = tid, .tid = tid};
	pthread_mutex_unlock(&tracer->lock);
	return attachment;
}

static void store(struct tracer *tracer, const struct attachment *copy, bool is_new)
{
	pthread_mutex_lock(&tracer->lock);
	struct attachment *attachment = find_locked(tracer, copy->tid);
	if (attachment)
		*attachment = *copy;
	else if (is_new)
		array_push(&tracer->attached, *copy);
	pthread_mutex_unlock(&tracer->lock);
}

/* Without the option, sprof's death would turn a stop at a call into a SIGTRAP. */
static bool seize(pid_t tid)
{
	return kernel_ptrace(PTRACE_SEIZE, tid, 0, (void *)PTRACE_O_TRACESYSGOOD) == 0;
}

static bool interrupt(pid_t tid)
{
	return kernel_ptrace(PTRACE_INTERRUPT, tid, 0, NULL) == 0;
}

static void wake_reaper(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	tracer->was_used = true;
	pthread_cond_signal(&tracer->changed);
	pthread_mutex_unlock(&tracer->lock);
}

bool tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid)
{
	if (!tracer->was_used)
		wake_reaper(tracer);
	struct attachment attachment;
	bool is_new = !load(tracer, tid, &attachment);
	if (is_new && !seize(tid))
		return false;
	if (repair_is_in_call(&attachment.repair)) {
		errno = EBUSY;
		return false;
	}
	attachment.pid = pid;
	attachment.is_asked = true;
	attachment.since_nsec = kernel_now();
	store(tracer, &attachment, is_new);

	/* If the id is gone, the thread has just called exec and goes by that of its process. */
	if (!interrupt(tid))
		interrupt(pid);

	if (tracer->spins_to_skip > 0)
		tracer->spins_to_skip--;
	else
		tracer->spin_until_nsec = kernel_now() + SPIN_NSEC;
	return true;
}

/* An exec can put a thread that is not attached in the place of a leader that was. */
static bool is_still_attached(struct tracer *tracer, pid_t tid)
{
	pthread_mutex_lock(&tracer->lock);
	bool attached = interrupt(tid);
	if (!attached) {
		reap_locked(tracer);
		attached = interrupt(tid);
	}
	if (!attached)
		forget_locked(tracer, tid);
	pthread_mutex_unlock(&tracer->lock);
	return attached;
}

bool tracer_is_pending(struct tracer *tracer, pid_t tid)
{
	struct attachment attachment;
	siginfo_t info;
	if (!load(tracer, tid, &attachment))
		return false;
	if (attachment.is_asked)
		return is_still_attached(tracer, tid);
	/* An interrupt would cut the call that it is followed through, so waitid has to tell. */
	if (peek(P_PID, tid, WSTOPPED | WEXITED | __WNOTHREAD, &info) == 0)
		return info.si_pid != 0;
	pthread_mutex_lock(&tracer->lock);
	forget_locked(tracer, tid);
	pthread_mutex_unlock(&tracer->lock);
	return false;
}

bool tracer_is_in_call(struct tracer *tracer, pid_t tid, struct registers *registers)
{
	struct attachment attachment;
	load(tracer, tid, &attachment);
	*registers = attachment.repair.registers;
	return repair_is_in_call(&attachment.repair);
}

static bool is_awaited(const struct attachment *attachment, enum awaited awaited)
{
	const struct repair *repair = &attachment->repair;
	if (awaited == AWAIT_REPAIRS)
		return repair_needs_tracer(repair) &&
		       (repair->phase != PHASE_NOT_FOLLOWED || !attachment->is_asked);
	return awaited == AWAIT_ALL || attachment->is_asked;
}

bool tracer_awaits(struct tracer *tracer, enum awaited awaited)
{
	bool any = false;
	pthread_mutex_lock(&tracer->lock);
	array_for_each (attachment, &tracer->attached)
		any = any || is_awaited(attachment, awaited);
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

static bool wait_for_trap(struct tracer *tracer, enum awaited awaited, int64_t until_nsec,
			  siginfo_t *info)
{
	for (int64_t left;
	     tracer_awaits(tracer, awaited) && (left = until_nsec - kernel_now()) > 0;) {
		kernel_wait_for_sigchld(left);
		tracer->quiet_nsec = kernel_now();
		if (poll_trap(tracer, info))
			return true;
		reap_all(tracer);
	}
	return false;
}

bool tracer_next_stop(struct tracer *tracer, enum awaited awaited, int64_t until_nsec,
		      struct stop *stop)
{
	siginfo_t info;
	if (!tracer_awaits(tracer, AWAIT_ALL) ||
	    (!spin_for_trap(tracer, &info) && !wait_for_trap(tracer, awaited, until_nsec, &info)))
		return false;

	struct attachment attachment;
	load(tracer, info.si_pid, &attachment);
	int64_t since_nsec = attachment.since_nsec;
	bool late = kernel_now() - since_nsec > PROMPT_NSEC;
	stop_read(stop, &info);
	stop->is_asked = attachment.is_asked;
	stop->late = late;
	stop->since_nsec =
		late || !stop->is_asked ? MAX(since_nsec, tracer->quiet_nsec) : since_nsec;
	return true;
}

/* These fail only for a thread that was killed meanwhile, which stays to be reaped. */
static void detach(struct tracer *tracer, pid_t tid, int signal)
{
	pthread_mutex_lock(&tracer->lock);
	if (kernel_ptrace(PTRACE_DETACH, tid, 0, (void *)(long)signal) == 0)
		forget_locked(tracer, tid);
	pthread_mutex_unlock(&tracer->lock);
}

static void resume(struct tracer *tracer, struct attachment *attachment, int request, int signal)
{
	attachment->is_asked = false;
	attachment->since_nsec = kernel_now();
	store(tracer, attachment, false);
	kernel_ptrace(request, attachment->tid, 0, (void *)(long)signal);
}

enum repair_outcome tracer_release(struct tracer *tracer, struct stop *stop, bool may_follow)
{
	struct attachment attachment;
	load(tracer, stop->tid, &attachment);
	struct repair_step step =
		repair_advance(&attachment.repair, stop, tracer->is_leaving || !may_follow);
	switch (step.action) {
	case ACTION_DETACH:
		detach(tracer, stop->tid, step.signal);
		break;
	case ACTION_FOLLOW:
		resume(tracer, &attachment, PTRACE_SYSCALL, step.signal);
		break;
	case ACTION_INTERRUPT:
		interrupt(stop->tid);
		resume(tracer, &attachment, PTRACE_CONT, step.signal);
		break;
	}
	return step.outcome;
}

void tracer_begin_leaving(struct tracer *tracer)
{
	tracer->is_leaving = true;
	pthread_mutex_lock(&tracer->lock);
	array_for_each (attachment, &tracer->attached)
		if (attachment->repair.phase == PHASE_BETWEEN_CALLS)
			attachment->is_asked = interrupt(attachment->tid);
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_give_up_repairs(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	array_for_each (attachment, &tracer->attached) {
		if (is_awaited(attachment, AWAIT_REPAIRS)) {
			repair_give_up(&attachment->repair);
			interrupt(attachment->tid);
		}
	}
	pthread_mutex_unlock(&tracer->lock);
}

void tracer_end_leaving(struct tracer *tracer)
{
	tracer->is_leaving = false;
	pthread_mutex_lock(&tracer->lock);
	tracer->attached.count = 0;
	pthread_mutex_unlock(&tracer->lock);
}
