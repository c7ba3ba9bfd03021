/* Messages for the user. They go to standard error, a line at a time, from any thread. */
#pragma once

#include "base/macros.h"

/* Prints "sprof: " and the text, with any control characters in it replaced. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* The same, and returns EXIT_USAGE. */
int usage_error(const char *format, ...) PRINTF_LIKE(1);

/* Shows a line that the next one, or a message, overwrites. NULL removes it. */
void show_status(const char *line);
/* Removes it, and ignores any that follow. */
void end_status(void);

/* While a full screen is up, messages go to `handler` instead. NULL ends that. */
void divert_messages(void (*handler)(void *context, const char *message), void *context);
