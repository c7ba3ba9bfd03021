/* Finds out, without touching a process, whether it can be sampled, and if not, why not. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* `id` may be any thread's; `*pid` becomes that of its process. */
bool access_check(pid_t id, bool is_own_fork, pid_t *pid, struct error *error);
/* Whether ptrace can stop a process that may be read. */
bool access_check_stops(pid_t pid, struct error *error);

/* "a 32-bit program" or the like if the file is ELF for another machine; otherwise NULL. */
const char *access_foreign_kind(int fd);
