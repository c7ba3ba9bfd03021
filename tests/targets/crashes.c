/* Ends with a core file, in the way that its argument names. It waits for a line first. */
#include "work.h"

#include <signal.h>

static int *volatile nowhere = (int *)0x10;
static void (*volatile no_function)(void);
static volatile int going = 1;

FRAME static void write_nowhere(void)
{
	*nowhere = 1;
}

FRAME static void call_nothing(void)
{
	no_function();
	KEEP_FRAME();
}

/* The coarse clock needs no system call on any machine. */
FRAME static void in_vdso(void)
{
	clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)nowhere);
	KEEP_FRAME();
}

FRAME static void give_up(void)
{
	if (going)
		abort();
}

FRAME static void handler(int number)
{
	(void)number;
	give_up();
	KEEP_FRAME();
}

FRAME static void handled_call(void)
{
	static char stack[256 << 10];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
		  NULL);
	call_nothing();
	KEEP_FRAME();
}

FRAME static void recurse(void)
{
	volatile char ballast[4000];
	ballast[0] = 1;
	if (going)
		recurse();
	ballast[1] = ballast[0];
}

FRAME static void *overflowing(void *unused)
{
	recurse();
	KEEP_FRAME();
	return unused;
}

FRAME static void overflow_thread(void)
{
	pthread_join(start_thread(overflowing, NULL), NULL);
	KEEP_FRAME();
}

FRAME static void *bystander(void *unused)
{
	while (going)
		pause();
	return unused;
}

static const struct scenario scenes[] = {
	{"write_nowhere", write_nowhere},
	{"call_nothing", call_nothing},
	{"in_vdso", in_vdso},
	{"give_up", give_up},
	{"handled_call", handled_call},
	{"recurse", recurse},
	{"overflow_thread", overflow_thread},
	{0},
};

int main(int count, char **words)
{
	start_thread(bystander, NULL);
	announce("ready");
	getchar();
	for (const struct scenario *scene = scenes; count > 1 && scene->name; scene++)
		if (strcmp(words[1], scene->name) == 0)
			scene->run();
	return 0;
}
