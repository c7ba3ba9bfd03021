/*
 * A server that switches at every request: it shares one CPU with its only client.
 *
 * usage: pingpong SECONDS     prints round_trips_per_second=N on standard error
 */
#include "work.h"

#include <sched.h>
#include <sys/wait.h>

struct pipe_ends {
	int read;
	int write;
};

static struct pipe_ends open_pipe(void)
{
	int fds[2];
	if (pipe(fds) != 0)
		abort();
	return (struct pipe_ends){fds[0], fds[1]};
}

FRAME static void serve(void)
{
	double end = seconds_on(CLOCK_MONOTONIC) + 20e-6;
	while (seconds_on(CLOCK_MONOTONIC) < end)
		continue;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
	struct pipe_ends requests = open_pipe(), replies = open_pipe();
	char byte = 0;
	stay_on_this_cpu();
	if (fork() == 0) {
		close(requests.write);
		while (read(requests.read, &byte, 1) == 1) {
			serve();
			if (write(replies.write, &byte, 1) != 1)
				return 1;
		}
		return 0;
	}

	double seconds = argc > 1 ? atof(argv[1]) : 1, start = seconds_on(CLOCK_MONOTONIC);
	long trips = 0;
	for (; seconds_on(CLOCK_MONOTONIC) < start + seconds; trips++)
		if (write(requests.write, &byte, 1) != 1 || read(replies.read, &byte, 1) != 1)
			return 1;
	fprintf(stderr, "round_trips_per_second=%.0f\n", (double)trips / seconds);
	close(requests.write);
	return wait(NULL) < 0;
}
