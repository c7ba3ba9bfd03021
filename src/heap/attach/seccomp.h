/* Whether a thread's seccomp filters allow the system calls that the attached shim makes. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* `filter_count` is -1 before Linux 5.9. Fails also if the filters cannot be known. */
bool seccomp_allows_shim(pid_t pid, pid_t tid, int64_t filter_count, bool may_stop,
			 struct error *error);
