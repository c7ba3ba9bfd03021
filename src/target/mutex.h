/* Finds the owner of the pthread mutex that a thread waits for. */
#pragma once

#include "target/thread_files.h"

/* The owner's id in its own pid namespace, or 0 if the call is no wait for a glibc mutex. */
pid_t mutex_owner(pid_t tid, const struct blocked_call *call);
