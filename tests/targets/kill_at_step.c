/*
 * Preloaded into sprof, it sends SIGKILL just before the Nth change that sprof makes to its target.
 * N is in KILL_AT_STEP. Without that it prints the number of steps at the end.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long steps;

static void take_step(void)
{
	const char *last = getenv("KILL_AT_STEP");
	if (++steps == (last ? strtol(last, NULL, 10) : 0))
		kill(getpid(), SIGKILL);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	take_step();
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}

int ftruncate(int fd, off_t length)
{
	take_step();
	return (int)syscall(SYS_ftruncate, fd, length);
}

__attribute__((destructor)) static void print_steps(void)
{
	fprintf(stderr, "steps=%ld\n", (long)steps);
}
