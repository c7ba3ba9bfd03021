#include "image/refusals.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void refusals_add(struct refusals *refusals, const char *format, ...)
{
	char message[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	uint32_t id = interner_add(refusals->messages, message, strlen(message));
	refusals->first = refusals->first ?: interner_get(refusals->messages, id)->bytes;
}
