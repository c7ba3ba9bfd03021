/* Finds the shim, and makes the environment in which a command loads it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Looks beside a sprof that was just built, then where it is installed. Returns a new string. */
char *preload_find_shim(struct error *error);

/* A copy of `inherited` that adds the shim and the channel's key. */
char **preload_environment(char *const *inherited, const char *shim, uint64_t key,
			   struct error *error);
/* Accepts NULL. */
void preload_environment_destroy(char **environment);
