/*
 * Wraps the functions that start a program, to pass the shim on. An exec also removes the mappings
 * that unwinding needs, so the samples are flushed first.
 */
#include "heap/shim/preloaded/environment.h"
#include "heap/shim/sender.h"

#include "heap/shim/preloaded/modules.h"

#include <spawn.h>
#include <stdarg.h>

typedef char *const *words;

#define EACH_START(X)                                                                              \
	X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp)

#define DECLARE(name) __typeof__(name) *(name);
static struct {
	EACH_START(DECLARE)
} next;

/* Another library's constructor may start a program before this one has run. */
__attribute__((constructor)) static void find_starts(void)
{
	if (next.posix_spawnp)
		return;
	KEEP_ERRNO;
	environment_init();
#define FIND(name) next.name = FIND_NEXT(name);
	EACH_START(FIND)
}

/* Declares `passed`, the environment to give in the place of `given`. */
#define PASS_ON(given, is_wanted)                                                                  \
	find_starts();                                                                             \
	char *room[environment_room(given)];                                                       \
	words passed = environment_pass_on(given, is_wanted, room)

#define BEFORE_EXEC(given)                                                                         \
	sender_flush();                                                                            \
	PASS_ON(given, sender_is_recorded())

EXPORT int execve(const char *path, words argv, words envp)
{
	BEFORE_EXEC(envp);
	return next.execve(path, argv, passed);
}

EXPORT int execvpe(const char *name, words argv, words envp)
{
	BEFORE_EXEC(envp);
	return next.execvpe(name, argv, passed);
}

EXPORT int fexecve(int fd, words argv, words envp)
{
	BEFORE_EXEC(envp);
	return next.fexecve(fd, argv, passed);
}

EXPORT int execv(const char *path, words argv)
{
	BEFORE_EXEC(environ);
	return passed == environ ? next.execv(path, argv) : next.execve(path, argv, passed);
}

EXPORT int execvp(const char *name, words argv)
{
	BEFORE_EXEC(environ);
	return passed == environ ? next.execvp(name, argv) : next.execvpe(name, argv, passed);
}

#define SPAWN(name)                                                                                \
	EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,   \
			const posix_spawnattr_t *attributes, words argv, words envp)               \
	{                                                                                          \
		PASS_ON(envp, sender_is_recorded() && sender_channel->follows_children);           \
		return next.name(pid, path, actions, attributes, argv, passed);                    \
	}

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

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
