/* Wraps exec, which removes the mappings that unwinding needs, to flush the samples first. */
#include "heap/shim/next.h"
#include "heap/shim/sender.h"

#include <stdarg.h>

#define FLUSH_BEFORE(name, parameters, ...)                                                        \
	EXPORT int name parameters                                                                 \
	{                                                                                          \
		next_find();                                                                       \
		sender_flush();                                                                    \
		return next.name(__VA_ARGS__);                                                     \
	}

typedef char *const *words;

FLUSH_BEFORE(execve, (const char *path, words argv, words envp), path, argv, envp)
FLUSH_BEFORE(execv, (const char *path, words argv), path, argv)
FLUSH_BEFORE(execvp, (const char *name, words argv), name, argv)
FLUSH_BEFORE(execvpe, (const char *name, words argv, words envp), name, argv, envp)
FLUSH_BEFORE(fexecve, (int fd, words argv, words envp), fd, argv, envp)

enum list_form { EXECL, EXECLP, EXECLE };

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
	size_t count = 0;
	va_list copy;
	va_copy(copy, rest);
	for (const char *word = first; word; word = va_arg(copy, char *))
		count++;
	va_end(copy);

	char *argv[count + 1];
	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	if (form == EXECLE)
		return execve(path, argv, va_arg(rest, words));
	return form == EXECLP ? execvp(path, argv) : execv(path, argv);
}

#define LIST_FORM(name, form)                                                                      \
	EXPORT int name(const char *path, const char *first, ...)                                  \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, first);                                                             \
		int result = exec_list(form, path, first, rest);                                   \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

LIST_FORM(execl, EXECL)
LIST_FORM(execlp, EXECLP)
LIST_FORM(execle, EXECLE)
