/* The little of a C library that the attached shim needs. None of it sets errno. */
#include "heap/shim/system.h"

#include <sched.h>
#include <stdarg.h>

struct hooks hooks;

/* This and the next are the program's own, which take no lock and know the vDSO. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	return hooks.process.clock_gettime(clock, time);
}

int sched_getcpu(void)
{
	return hooks.process.sched_getcpu();
}

pid_t getpid(void)
{
	return (pid_t)system_call(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

long syscall(long number, ...)
{
	va_list list;
	long arguments[6];
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return system_call(number, arguments[0], arguments[1], arguments[2], arguments[3],
			   arguments[4], arguments[5]);
}

/* For sprof, which reads the shim's dynamic symbols. */
EXPORT extern struct hooks sprof_hooks __attribute__((alias("hooks")));
