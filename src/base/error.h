/* A failing function returns false or NULL and fills an error that its caller owns. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct error {
	int number;	    /* the errno behind it, or 0 */
	char message[1024]; /* one line: the cause, then the remedy */
};

/* Both return false, so that a failure reads `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Appends ": " and the text of errno. */
bool error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
