/*
 * Stops single threads with ptrace, and lets them go as they were. A thread is attached only
 * from tracer_interrupt to tracer_release, and nothing here blocks on one thread.
 *
 * All calls come from one thread, with SIGCHLD blocked in the whole process. When that thread
 * ends, for any reason, the kernel releases whatever is still attached.
 */
#pragma once

#include "target/arch.h"

#include <sys/types.h>

struct stop {
	pid_t tid;
	int signal;	    /* one that the thread was about to take, or 0 */
	int64_t since_nsec; /* the earliest that it is taken to have stopped */
	bool late;	    /* it had to wait for a CPU, or to leave the kernel */
	bool readable;	    /* false if it is dying, or of another architecture */
	bool restarted;	    /* the stop made its call fail, and that was undone */
	struct registers registers;
	struct finished_call call;
};

struct tracer;

/* The exit status of `own_child`, if not 0, is left for its parent. May fail, with errno. */
struct tracer *tracer_create(pid_t own_child);
void tracer_destroy(struct tracer *tracer);

/* Asks a thread to stop. Returns false with errno set; ESRCH and EPERM are routine. */
bool tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid);
bool tracer_is_pending(struct tracer *tracer, pid_t tid);
bool tracer_any_pending(struct tracer *tracer);

/*
 * Returns a thread that has stopped, which must be released before the next call. Returns false
 * at `until_nsec`, or as soon as no thread is pending.
 */
bool tracer_next_stop(struct tracer *tracer, int64_t until_nsec, struct stop *stop);
void tracer_release(struct tracer *tracer, const struct stop *stop);
