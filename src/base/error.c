#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);
	error->number = 0;
	return false;
}

bool error_set_errno(struct error *error, const char *format, ...)
{
	error->number = errno;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);

	size_t used = strlen(error->message);
	snprintf(error->message + used, sizeof error->message - used, ": %s",
		 strerror(error->number));
	return false;
}
