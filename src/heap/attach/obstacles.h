/* What /proc shows of a process that makes it unsafe to run the shim there. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/*
 * The error is a reason with a remedy, to follow the process's name. With `may_stop`, a thread is
 * stopped once if it has a seccomp filter, to read that.
 */
bool obstacles_check(pid_t pid, bool may_stop, struct error *error);
