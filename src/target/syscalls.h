/* The names of system calls, and how each takes a stop. */
#pragma once

#include <stdbool.h>

enum { NO_SYSCALL = -1 };

/* NULL for a number that neither the build's headers nor old_headers.h have. */
const char *syscall_name(long number);

/* A stop makes it fail with EINTR before it has done anything, so it may be started again. */
bool syscall_fails_on_stop(long number);
/* A thread that sleeps in it gets EINTR or a short count even from a signal that is ignored. */
bool syscall_suffers_from_wakeup(long number);
/* After a stop it goes on by itself, with what is left of its timeout. */
bool syscall_resumes_unseen(long number);
/* Threads commonly sleep in it. */
bool syscall_may_sleep(long number);
/* It starts, replaces or ends a thread or a context, and goes on by itself after a stop. */
bool syscall_must_run_detached(long number);
