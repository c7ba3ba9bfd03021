/*
 * Stops single threads with ptrace, and lets them go as they were. A thread is attached from
 * tracer_interrupt to tracer_release, or for longer while a repair follows its calls. Nothing here
 * blocks on one thread.
 *
 * All calls come from one thread, with SIGCHLD blocked in the whole process. When that thread
 * ends, for any reason, the kernel releases whatever is still attached.
 */
#pragma once

#include "target/repair.h"

/* The threads that are worth waiting for. */
enum awaited {
	AWAIT_ASKED,   /* by tracer_interrupt */
	AWAIT_REPAIRS, /* those that the tracing thread must not leave by ending */
	AWAIT_ALL,
};

struct tracer;

/* The exit status of `own_child`, if not 0, is left for its parent. May fail, with errno. */
struct tracer *tracer_create(pid_t own_child);
void tracer_destroy(struct tracer *tracer);

/* Asks a thread to stop. Returns false with errno set; ESRCH and EPERM are routine. */
bool tracer_interrupt(struct tracer *tracer, pid_t pid, pid_t tid);
/* Whether it has been asked to stop, or stands in a stop of its repair. */
bool tracer_is_pending(struct tracer *tracer, pid_t tid);
/* Whether it is followed through a call. It then cannot be stopped, and its stack stands still. */
bool tracer_is_in_call(struct tracer *tracer, pid_t tid, struct registers *registers);
bool tracer_awaits(struct tracer *tracer, enum awaited awaited);

/*
 * Returns any thread that has stopped, which must be released before the next call. Returns false
 * at `until_nsec`, or as soon as no thread is awaited.
 */
bool tracer_next_stop(struct tracer *tracer, enum awaited awaited, int64_t until_nsec,
		      struct stop *stop);
/* Without `may_follow`, the thread is followed no further than a repair needs. */
enum repair_outcome tracer_release(struct tracer *tracer, struct stop *stop, bool may_follow);

/* Before the tracing thread ends: threads are now followed no further than a repair needs. */
void tracer_begin_leaving(struct tracer *tracer);
/* Makes the repairs that are awaited end at their next stop, with a short but true result. */
void tracer_give_up_repairs(struct tracer *tracer);
/* As that thread ends. Another may then take its place. */
void tracer_end_leaving(struct tracer *tracer);
