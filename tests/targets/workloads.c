/* Work whose profile is known. usage: workloads NAME [NUMBER [SECONDS]] */
#include "work.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#define CPU_CLOCK CLOCK_THREAD_CPUTIME_ID

SPINNER(sixty)
SPINNER(thirty)
SPINNER(ten)
SPINNER(compute)

static int number;
static double seconds;

FRAME static void rest(double time)
{
	struct timespec span = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
	nanosleep(&span, NULL);
	KEEP_FRAME();
}

static void in_threads(void *(*function)(void *), int count)
{
	pthread_t threads[64];
	if (count > 64)
		abort();
	for (int i = 0; i < count; i++)
		threads[i] = start_thread(function, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* NUMBER is the length of one round in microseconds. */
static void shares(void)
{
	double round = number / 1e6;
	while (seconds_on(CPU_CLOCK) < seconds) {
		sixty(0.6 * round);
		thirty(0.3 * round);
		ten(0.1 * round);
	}
}

FRAME static void until_phase(double low, double high)
{
	for (;;) {
		double periods = seconds_on(CLOCK_MONOTONIC) * 1e6 / number;
		double phase = periods - (double)(long)periods;
		if (phase < low || phase >= high)
			return;
	}
}

FRAME static void first_half(void)
{
	until_phase(0, 0.5);
	KEEP_FRAME();
}

FRAME static void second_half(void)
{
	until_phase(0.5, 1);
	KEEP_FRAME();
}

/* Keeps exact step with a clock whose period is NUMBER microseconds. */
static void periodic(void)
{
	while (seconds_on(CPU_CLOCK) < seconds) {
		first_half();
		second_half();
	}
}

/* Going to sleep and waking take CPU time too, so it prints how much. */
static void bursts(void)
{
	double resting = 0;
	while (seconds_on(CPU_CLOCK) < seconds) {
		compute(0.0003);
		double before = seconds_on(CPU_CLOCK);
		rest(0.001);
		resting += seconds_on(CPU_CLOCK) - before;
	}
	printf("cpu_in_rest=%f\n", resting);
}

static void *stay_busy(void *unused)
{
	compute(seconds);
	return unused;
}

static void busy(void)
{
	in_threads(stay_busy, number);
}

static void *live_briefly(void *unused)
{
	compute(0.0005);
	return unused;
}

static void churn(void)
{
	while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < seconds)
		in_threads(live_briefly, number);
}

static void *take_a_name(void *name)
{
	pthread_setname_np(pthread_self(), name);
	double start = seconds_on(CLOCK_MONOTONIC);
	rest(seconds);
	printf("tid=%d elapsed=%f\n", (int)syscall(SYS_gettid),
	       seconds_on(CLOCK_MONOTONIC) - start);
	return NULL;
}

static void relay(void)
{
	pthread_join(start_thread(take_a_name, "first"), NULL);
	pthread_join(start_thread(take_a_name, "a) R (b\n\xff"), NULL);
}

FRAME static void *idle_for_good(void *unused)
{
	pause();
	KEEP_FRAME();
	return unused;
}

static int wake_up[2];

FRAME static void *wake_late(void *unused)
{
	char byte;
	pthread_setname_np(pthread_self(), "late");
	if (read(wake_up[0], &byte, 1) == 1)
		compute(seconds);
	announce("computed");
	return idle_for_good(unused);
}

/* NUMBER idle threads, one of which computes once a line is read. */
static void crowd(void)
{
	if (pipe(wake_up) != 0)
		abort();
	start_thread(wake_late, NULL);
	for (int i = 1; i < number; i++)
		start_thread(idle_for_good, NULL);
	announce("ready");
	if (getchar() != EOF && write(wake_up[1], "", 1) == 1)
		await_end_of_input();
}

static atomic_bool input_ended;

static void *watch_input(void *unused)
{
	await_end_of_input();
	input_ended = true;
	return unused;
}

FRAME static int descend(int kibibytes)
{
	volatile char locals[1024] = {0};
	if (kibibytes > 0)
		descend(kibibytes - 1);
	else
		compute(seconds);
	return locals[0];
}

/* Computes under NUMBER KiB of stack. */
static void deep(void)
{
	descend(number);
}

static void *descend_in_thread(void *unused)
{
	descend(40);
	return unused;
}

/* NUMBER threads compute under stacks that need the largest perf ring. */
static void deep_threads(void)
{
	spin_turns *= 10;
	in_threads(descend_in_thread, number);
}

FRAME static void in_the_kernel(int source, double time)
{
	static char block[64 * 1024];
	for (double end = seconds_on(CPU_CLOCK) + time; seconds_on(CPU_CLOCK) < end;)
		if (read(source, block, sizeof block) < 0)
			abort();
}

/* About half of each round is spent in system calls. NUMBER is its length in microseconds. */
static void half_in_the_kernel(void)
{
	int source = open("/dev/urandom", O_RDONLY);
	double calling = 0;
	for (double before; (before = seconds_on(CPU_CLOCK)) < seconds;) {
		in_the_kernel(source, number / 2e6);
		calling += seconds_on(CPU_CLOCK) - before;
		compute(number / 2e6);
	}
	printf("share=%f\n", calling / seconds_on(CPU_CLOCK));
}

/* Computes until its input ends. */
static void serve(void)
{
	start_thread(watch_input, NULL);
	announce("ready");
	while (!input_ended)
		compute(0.001);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"shares", shares},
		{"periodic", periodic},
		{"bursts", bursts},
		{"busy", busy},
		{"churn", churn},
		{"relay", relay},
		{"crowd", crowd},
		{"deep", deep},
		{"serve", serve},
		{"deep_threads", deep_threads},
		{"half_in_the_kernel", half_in_the_kernel},
		{NULL, NULL},
	};
	number = argc > 2 ? atoi(argv[2]) : 0;
	seconds = argc > 3 ? atof(argv[3]) : 0;
	play(scenarios, argv[1]);
	printf("cpu=%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
