/*
 * Runs a command and prints its CPU time and peak memory. A child's peak starts at its parent's
 * size, so the parent has to be as small as this.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return EXIT_FAILURE;
	pid_t child = fork();
	if (child == 0) {
		execvp(argv[1], argv + 1);
		_exit(EXIT_FAILURE);
	}
	int status;
	struct rusage usage;
	if (child < 0 || wait4(child, &status, 0, &usage) != child)
		return EXIT_FAILURE;
	fprintf(stderr, "cpu_seconds=%f peak_kib=%ld\n",
		seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
	return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
