#include "model/diagnostics.h"

#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void diagnostics_deinit(struct diagnostics *diagnostics)
{
	notice_list_deinit(&diagnostics->notices);
	interner_deinit(&diagnostics->codes_given);
}

static void queue(struct diagnostics *diagnostics, const char *code, bool fatal, const char *format,
		  va_list arguments)
{
	char message[1024];
	vsnprintf(message, sizeof message, format, arguments);
	array_push(&diagnostics->notices, (struct queued_notice){code, xstrdup(message), fatal});
}

static void queue_once(struct diagnostics *diagnostics, const char *code, bool fatal,
		       const char *format, va_list arguments)
{
	uint32_t given = interner_count(&diagnostics->codes_given);
	if (interner_add(&diagnostics->codes_given, code, strlen(code)) > given)
		queue(diagnostics, code, fatal, format, arguments);
}

void diagnostics_notice(struct diagnostics *diagnostics, const char *code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	queue_once(diagnostics, code, false, format, arguments);
	va_end(arguments);
}

void diagnostics_notice_again(struct diagnostics *diagnostics, const char *code, const char *format,
			      ...)
{
	va_list arguments;
	va_start(arguments, format);
	queue(diagnostics, code, false, format, arguments);
	va_end(arguments);
}

void diagnostics_fail(struct diagnostics *diagnostics, const char *code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	queue_once(diagnostics, code, true, format, arguments);
	va_end(arguments);
	diagnostics->failed = true;
}

notice_list diagnostics_take_notices(struct diagnostics *diagnostics)
{
	notice_list notices = diagnostics->notices;
	diagnostics->notices = (notice_list){0};
	return notices;
}

void diagnostics_reset_stats(struct diagnostics *diagnostics)
{
	diagnostics->stats = (struct stats){0};
}

void notice_list_deinit(notice_list *notices)
{
	array_for_each (notice, notices)
		free(notice->message);
	array_deinit(notices);
}
