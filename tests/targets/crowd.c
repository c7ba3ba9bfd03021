/* Many threads and processes, brief or idle. usage: crowd NAME [COUNT [SECONDS]] */
#include "work.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static char **arguments;
static int count;
static double seconds;

/*
 * Its steps are short beside a millisecond. Reading the CPU clock after each would put a tenth of
 * the time in the kernel, where an ordinary user's samples have no stack.
 */
FRAME static void brief_work(void)
{
	double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds, left = seconds;
	while (left > 0) {
		double until = seconds_on(CLOCK_MONOTONIC) + left;
		while (seconds_on(CLOCK_MONOTONIC) < until)
			for (volatile int i = 0; i < 10000; i++)
				continue;
		left = end - seconds_on(CLOCK_THREAD_CPUTIME_ID);
	}
}

FRAME static void rest(double duration)
{
	usleep((useconds_t)(duration * 1e6));
	KEEP_FRAME();
}

static void *work_in_thread(void *unused)
{
	brief_work();
	return unused;
}

FRAME static void *work_under_a_buffer(void *unused)
{
	volatile char buffer[100000];
	buffer[0] = 0;
	brief_work();
	return buffer[0] ? NULL : unused;
}

static void deep_threads(void)
{
	for (int i = 0; i < count; i++)
		pthread_join(start_thread(work_under_a_buffer, NULL), NULL);
}

static void threads(void)
{
	for (int i = 0; i < count; i++)
		pthread_join(start_thread(work_in_thread, NULL), NULL);
}

static void threads_at_once(void)
{
	pthread_t *all = calloc((size_t)count, sizeof *all);
	for (int i = 0; i < count; i++)
		all[i] = start_thread(work_in_thread, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

static void start_child(void (*function)(void))
{
	pid_t child = fork();
	if (child < 0)
		abort();
	if (child == 0) {
		function();
		_exit(0);
	}
}

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		continue;
}

static void one_by_one(void (*function)(void))
{
	for (int i = 0; i < count; i++) {
		start_child(function);
		wait_for_children();
	}
}

static void forks(void)
{
	one_by_one(brief_work);
}

static void exec_work(void)
{
	execl(arguments[0], arguments[0], "work", "1", arguments[3], NULL);
}

static void execs(void)
{
	one_by_one(exec_work);
}

static void grandchildren(void)
{
	for (int i = 0; i < count; i++) {
		if (fork() == 0) {
			start_child(brief_work);
			wait_for_children();
			_exit(0);
		}
		wait_for_children();
	}
}

static void unwaited_forks(void)
{
	signal(SIGCHLD, SIG_IGN);
	forks();
}

/* It reports its own life, which a busy machine makes longer. */
static double *lives;

static void sleepers(void)
{
	lives = mmap(NULL, (size_t)count * sizeof *lives, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < count; i++) {
		double born = seconds_on(CLOCK_MONOTONIC);
		if (fork() == 0) {
			rest(seconds);
			lives[i] = seconds_on(CLOCK_MONOTONIC) - born;
			_exit(0);
		}
	}
	wait_for_children();
	double total = 0;
	for (int i = 0; i < count; i++)
		total += lives[i];
	fprintf(stderr, "lived=%f\n", total);
}

static void idle(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pause();
}

static void work_for_good(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (seconds = 1000;;)
		brief_work();
}

/* Idle workers, and two busy ones. With SECONDS, a brief one also starts that often. */
static void server(void)
{
	double gap = seconds;
	for (int i = 0; i < count; i++)
		start_child(idle);
	start_child(work_for_good);
	start_child(work_for_good);
	announce("ready");
	for (seconds = 0.001; gap > 0; wait(NULL)) {
		rest(gap);
		start_child(brief_work);
	}
	await_end_of_input();
}

static void idlers(void)
{
	for (int i = 0; i < count; i++)
		start_child(idle);
	announce("ready");
	await_end_of_input();
}

static void wait_for_input(void)
{
	announce("ready");
	await_end_of_input();
}

static void spin(void)
{
	announce("ready");
	work_for_good();
}

/* It reads no more than the line, so that a program after it gets the rest. */
static void await_line(void)
{
	announce("ready");
	for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1;)
		continue;
}

FRAME static void touch_pages(char *pages, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		((volatile char *)pages)[at] = 1;
}

static void faults(void)
{
	enum { SIZE = 1 << 20 };
	char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end; madvise(pages, SIZE, MADV_DONTNEED))
		touch_pages(pages, SIZE);
}

/* Its argument only makes room. */
static void retitle(void)
{
	await_line();
	char *end = arguments[2] + strlen(arguments[2]);
	memset(arguments[0], 0, (size_t)(end - arguments[0]));
	memcpy(arguments[0], "busy", sizeof "busy");
	work_for_good();
}

struct charges {
	double cpu;
	long faults;
};

/* With those of its children. */
static struct charges read_charges(void)
{
	struct rusage own, children;
	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	return (struct charges){
		seconds_on(CLOCK_PROCESS_CPUTIME_ID) +
			(double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
			(double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6,
		own.ru_minflt + children.ru_minflt};
}

static void print_charges_since(FILE *out, struct charges before)
{
	struct charges now = read_charges();
	fprintf(out, "cpu=%f faults=%ld\n", now.cpu - before.cpu, now.faults - before.faults);
	fflush(out);
}

/* In these, the arguments are a command. */
static void exec_command(void)
{
	execv(arguments[2], arguments + 2);
	abort();
}

static void run(void)
{
	start_child(exec_command);
	wait_for_children();
	print_charges_since(stderr, (struct charges){0});
}

static void then_exec(void)
{
	await_line();
	exec_command();
}

static void then_run(void)
{
	await_line();
	start_child(exec_command);
	wait_for_children();
	print_charges_since(stdout, (struct charges){0});
	await_end_of_input();
}

static const struct scenario scenarios[] = {
	{"work", brief_work},
	{"threads", threads},
	{"deep_threads", deep_threads},
	{"threads_at_once", threads_at_once},
	{"forks", forks},
	{"execs", execs},
	{"grandchildren", grandchildren},
	{"unwaited_forks", unwaited_forks},
	{"sleepers", sleepers},
	{"server", server},
	{"idlers", idlers},
	{"wait", wait_for_input},
	{"spin", spin},
	{"faults", faults},
	{"retitle", retitle},
	{"run", run},
	{"then_exec", then_exec},
	{"then_run", then_run},
	{NULL, NULL},
};

/* After "twice", a scenario is played at once, and again for a line of input. */
int main(int argc, char **argv)
{
	bool is_twice = argc > 2 && strcmp(argv[1], "twice") == 0;
	arguments = argv;
	if (is_twice) {
		argv[1] = argv[0];
		arguments++;
		argc--;
	}
	count = argc > 2 ? (int)strtol(arguments[2], NULL, 10) : 1;
	seconds = argc > 3 ? strtod(arguments[3], NULL) : 0;
	play(scenarios, arguments[1]);
	if (is_twice) {
		await_line();
		struct charges before = read_charges();
		play(scenarios, arguments[1]);
		print_charges_since(stdout, before);
		await_end_of_input();
	}
	return 0;
}
