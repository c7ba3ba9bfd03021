/*
 * Coroutines that share memory but not their tops, as goroutines do when stacks are reused. The
 * tops are GAP_BYTES apart.
 */
#include "allocating.h"

#include <ucontext.h>

#define SPIN(rounds)                                                                               \
	for (int round = 0; round < (rounds); round++)                                             \
	KEEP(round)

#ifndef GAP_BYTES
#define GAP_BYTES 1024
#endif

enum { BRIEF_ROUNDS = 5000, BRIEFS = 10 };

static char stack[64 << 10];

SITE void from_lower_top(void)
{
	SPIN(2 * BRIEF_ROUNDS * BRIEFS);
}

SITE void brief(void)
{
	SPIN(BRIEF_ROUNDS);
}

/* Its callee lies below the lower top, and its return address above. */
SITE void across_lower_top(void)
{
	char ballast[GAP_BYTES + 128];
	brief();
	KEEP(ballast);
}

SITE void enter(void)
{
	across_lower_top();
	KEEP(0);
}

/* It wipes out the callers of `brief`, and leaves what lies below the lower top as it was. */
SITE void overwrite(void)
{
	char zeros[256] = {0};
	KEEP(zeros);
	SPIN(BRIEF_ROUNDS);
}

SITE void from_upper_top(void)
{
	for (int i = 0; i < BRIEFS; i++) {
		enter();
		overwrite();
	}
}

SITE void run_coroutine(void (*function)(void), size_t stack_bytes)
{
	ucontext_t caller, context;
	getcontext(&context);
	context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = stack_bytes};
	context.uc_link = &caller;
	makecontext(&context, function, 0);
	swapcontext(&caller, &context);
}

/* More than a perf sample can carry, so that the thread is held instead. */
SITE void deep(void)
{
	char ballast[128 << 10];
	KEEP(ballast);
	SPIN(BRIEF_ROUNDS * BRIEFS);
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		deep();
		run_coroutine(from_lower_top, sizeof stack - GAP_BYTES);
		run_coroutine(from_upper_top, sizeof stack);
	}
}
