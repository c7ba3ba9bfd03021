/* Checks that the system around sprof gives what any recording needs, whatever its target. */
#pragma once

#include "base/error.h"

/* Spare descriptors, a /proc with sprof's own pids and thread states, and process_vm_readv. */
bool host_check(struct error *error);
/* That /proc shows a thread's CPU time. */
bool host_check_cpu_times(struct error *error);
