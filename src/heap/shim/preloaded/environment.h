/* Keeps the shim in the environment of the programs that a process starts, while they are wanted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The value of its last definition, or NULL. Shells replace getenv with one that starts later. */
char *environment_find(char *const *environment, const char *name);

/* Remembers how the shim was loaded. */
void environment_init(void);

/* The room that environment_pass_on needs, in pointers. */
size_t environment_room(char *const *environment);
/*
 * Returns `environment` itself, or a copy in `room`. One that has lost the channel's variable was
 * cleared on purpose, and is left as it is. A vfork child may call this.
 */
char *const *environment_pass_on(char *const *environment, bool is_wanted, char **room);
