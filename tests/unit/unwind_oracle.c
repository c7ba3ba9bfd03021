/* Single-steps a child through the C library, and holds each walk against libunwind-ptrace's. */
#include "unit.h"
#include "unwind_fixture.h"

#include "target/arch.h"

#include <elf.h>
#include <libunwind-ptrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 6000, STEPS_PER_COMPARISON = 7 };

static int compare_slowly(const void *a, const void *b)
{
	char text[32];
	snprintf(text, sizeof text, "%g", *(const double *)a);
	return (int)(strtod(text, NULL) - *(const double *)b);
}

static _Noreturn void run_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	for (;;) {
		double numbers[] = {3.25, 1e10, -7, 0.1, 99};
		qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare_slowly);
		raise(SIGSTOP);
	}
}

static struct registers stopped_registers(pid_t child)
{
	int status;
	ck_assert(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	struct user_regs_struct raw;
	ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &(struct iovec){&raw, sizeof raw});
	struct registers registers;
	arch_decode_registers(&raw, &registers);
	return registers;
}

static void compare_with_libunwind(const struct fixture *fixture, unw_addr_space_t space,
				   void *child)
{
	unw_cursor_t cursor;
	ck_assert_int_eq(unw_init_remote(&cursor, space, child), 0);
	size_t depth = 0;
	do {
		unw_word_t pc, sp;
		unw_get_reg(&cursor, UNW_REG_IP, &pc);
		unw_get_reg(&cursor, UNW_REG_SP, &sp);
		if (depth >= fixture->walk.frames.count ||
		    fixture_address(fixture, depth) != pc - (depth > 0) ||
		    fixture->walk.frames.items[depth].sp != sp)
			ck_abort_msg("frame %zu should be at %#lx", depth, (unsigned long)pc);
		depth++;
	} while (unw_step(&cursor) > 0);
	ck_assert_uint_eq(fixture->walk.frames.count, depth);
}

START_TEST(agrees_with_libunwind_on_a_stopped_process)
{
	pid_t child = fork();
	if (child == 0)
		run_child();
	struct fixture fixture = {.pool = image_pool_create(), .process = process_memory_of(child)};
	fixture.space = address_space_create(fixture.pool, live_mappings_create(child));
	unw_addr_space_t oracle = unw_create_addr_space(&_UPT_accessors, 0);
	unw_set_caching_policy(oracle, UNW_CACHE_GLOBAL);
	void *traced = _UPT_create(child);

	for (int step = 0; step < STEPS; step++) {
		struct walk_input input = {.tid = child,
					   .registers = stopped_registers(child),
					   .memory = &fixture.process.memory,
					   .held = true};
		unwind(fixture.space, &input, &fixture.walk);
		ck_assert_int_eq(fixture.walk.end, WALK_ROOT);
		if (step % STEPS_PER_COMPARISON == 0)
			compare_with_libunwind(&fixture, oracle, traced);
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	_UPT_destroy(traced);
	unw_destroy_addr_space(oracle);
	fixture_deinit(&fixture);
}

UNIT_SUITE(unwind_oracle, agrees_with_libunwind_on_a_stopped_process)
