/*
 * A thread that competes for one CPU with two busy processes, at a low priority. It prints the
 * seconds that it had a CPU and that it was queued. usage: starved SECONDS WORK SLEEP
 */
#include "work.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

FRAME static void real_work(double seconds)
{
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

FRAME static void nap(double seconds)
{
	usleep((useconds_t)(seconds * 1e6));
	KEEP_FRAME();
}

static void start_rival(void)
{
	if (fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	spin_on(CLOCK_MONOTONIC, 1000);
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	double work = strtod(argv[2], NULL), sleep = strtod(argv[3], NULL);
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	start_rival();
	start_rival();
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 8);

	for (double end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
	     seconds_on(CLOCK_MONOTONIC) < end;) {
		real_work(work);
		if (sleep > 0)
			nap(sleep);
	}
	char text[96] = "", *next;
	FILE *file = fopen("/proc/self/schedstat", "r");
	if (!file || !fgets(text, sizeof text, file))
		abort();
	fclose(file);
	double cpu = strtod(text, &next);
	fprintf(stderr, "cpu=%f queued=%f\n", cpu / 1e9, strtod(next, NULL) / 1e9);
	return 0;
}
