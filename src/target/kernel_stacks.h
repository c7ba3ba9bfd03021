/* The kernel's own frames: names for their addresses, and the stack of a waiting thread. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct kernel_function {
	const char *name;
	const char *module; /* in brackets; "[kernel]" for the kernel itself */
};

/* The error names the privilege or the setting that is missing. */
bool kernel_stacks_check(bool wants_waiting, struct error *error);

struct kernel_symbols;

/* Reads /proc/kallsyms. Returns NULL if that shows no addresses. */
struct kernel_symbols *kernel_symbols_load(struct error *error);
/* Accepts NULL. */
void kernel_symbols_destroy(struct kernel_symbols *symbols);
/* Code that was loaded later is "[unknown]". */
struct kernel_function kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

/* The text of a thread's `stack` file, as a new string; or NULL. */
char *kernel_stack_read(pid_t pid, pid_t tid);
/* Takes the next frame of that text, leaf first, and overwrites it. */
bool kernel_stack_next(char **text, struct kernel_function *function);
