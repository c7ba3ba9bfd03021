#include "cli/message.h"

#include "base/cleanup.h"
#include "base/utf8.h"
#include "cli/commands.h"

#include <pthread.h>
#include <stdarg.h>

#define ERASE_LINE "\r\033[K"

/* There is one standard error, so this state is global too. */
static struct {
	pthread_mutex_t lock;
	bool status_shown;
	bool status_ended;
	void (*handler)(void *context, const char *message);
	void *context;
} console = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void say_formatted(const char *format, va_list arguments)
{
	char text[2048];
	vsnprintf(text, sizeof text, format, arguments);
	AUTO_FREE char *printable = utf8_printable(text);

	pthread_mutex_lock(&console.lock);
	if (console.handler)
		console.handler(console.context, printable);
	else
		fprintf(stderr, "%ssprof: %s\n", console.status_shown ? ERASE_LINE : "", printable);
	console.status_shown = false;
	pthread_mutex_unlock(&console.lock);
}

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say_formatted(format, arguments);
	va_end(arguments);
}

int usage_error(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say_formatted(format, arguments);
	va_end(arguments);
	return EXIT_USAGE;
}

void show_status(const char *line)
{
	pthread_mutex_lock(&console.lock);
	if (console.status_ended)
		line = NULL;
	if (line || console.status_shown)
		fprintf(stderr, ERASE_LINE "%s", line ? line : "");
	console.status_shown = line != NULL;
	pthread_mutex_unlock(&console.lock);
}

void end_status(void)
{
	pthread_mutex_lock(&console.lock);
	console.status_ended = true;
	pthread_mutex_unlock(&console.lock);
	show_status(NULL);
}

void divert_messages(void (*handler)(void *context, const char *message), void *context)
{
	pthread_mutex_lock(&console.lock);
	console.handler = handler;
	console.context = context;
	pthread_mutex_unlock(&console.lock);
}
