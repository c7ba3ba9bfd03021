/*
 * Allocation that aborts when memory runs out. Sizes that come from a target or a stream must
 * be bounded before they get here.
 */
#pragma once

#include "base/macros.h"

#include <stdlib.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

_Noreturn void out_of_memory(void);

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *memory, size_t count, size_t size) NEVER_NULL;
void *xduplicate(const void *memory, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t limit) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
