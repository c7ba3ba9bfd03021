/* Makes the environment in which a command loads the shim. */
#pragma once

#include "base/error.h"
#include "heap/shim_paths.h"

#include <stdint.h>
#include <sys/types.h>

/* A copy of `inherited` that adds the shim and the channel's key. */
char **preload_environment(char *const *inherited, const char *shim, uint64_t key,
			   struct error *error);
/* Why a program has no channel, as far as /proc tells. `is_mapped`: it has the shim all the same.
 */
const char *preload_explain_lack(pid_t tid, bool is_mapped);
/* Accepts NULL. */
void preload_environment_destroy(char **environment);
