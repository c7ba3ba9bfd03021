/* The choice of how to take a running thread's stack. */
#include "unit.h"

#include "base/macros.h"
#include "record/source/method.h"

/* What is unusual about a row. With none, root samples native code, and the thread can be held. */
enum {
	ALWAYS = 1 << 0,
	NEVER = 1 << 1,
	HARMED = 1 << 2,
	NO_PERF = 1 << 3,
	NO_HOLD = 1 << 4,
	RUNTIME = 1 << 5,
	MIXED = 1 << 6,
	DEEP = 1 << 7,
	IN_KERNEL = 1 << 8,
	STEADY = 1 << 9,
	FOLLOWED = 1 << 10,
	ALTERNATES = 1 << 11,
	LINE_IN_REGISTER = 1 << 12,
	NO_SWITCHES = 1 << 13,
	BESIDE = 1 << 14,
	COMBINATIONS = 1 << 15,
};

static enum method method_for(unsigned facts)
{
	enum ptrace_use otherwise = facts & ALWAYS ? PTRACE_USE_ALWAYS : PTRACE_USE_AUTO;
	return choose_method(&(struct method_facts){
		.ptrace = facts & NEVER ? PTRACE_USE_NEVER : otherwise,
		.wants_registers = facts & MIXED,
		.is_harmed_by_stops = facts & HARMED,
		.has_perf_event = !(facts & NO_PERF),
		.sees_switches = !(facts & NO_SWITCHES),
		.can_be_held = !(facts & NO_HOLD),
		.has_line_in_register = facts & LINE_IN_REGISTER,
		.is_followed = facts & FOLLOWED,
		.is_beside = facts & BESIDE,
		.has_runtime_frames = facts & RUNTIME,
		.alternates = facts & ALTERNATES,
		.is_deep = facts & DEEP,
		.has_unseen_kernel_time = facts & IN_KERNEL,
		.suits_periodic_event = facts & STEADY,
	});
}

static const struct {
	unsigned facts;
	enum method method;
} choices[] = {
	{0, METHOD_PERF_ONE_SHOT},
	{STEADY, METHOD_PERF_PERIODIC},
	{STEADY | MIXED | NO_HOLD, METHOD_PERF_PERIODIC},
	{DEEP, METHOD_HOLD_AT_SAMPLE},
	{DEEP | NO_HOLD, METHOD_STOP},
	{IN_KERNEL, METHOD_STOP},
	{NO_PERF, METHOD_STOP},

	{FOLLOWED | STEADY, METHOD_INHERITED},
	{FOLLOWED | RUNTIME | NO_SWITCHES, METHOD_HOLD},
	{FOLLOWED | ALWAYS, METHOD_STOP},

	{RUNTIME, METHOD_HOLD_AT_SAMPLE},
	{RUNTIME | BESIDE, METHOD_HOLD},
	{RUNTIME | NO_SWITCHES, METHOD_HOLD},
	{RUNTIME | NO_PERF, METHOD_HOLD},
	{RUNTIME | NO_SWITCHES | IN_KERNEL | DEEP, METHOD_HOLD},
	{RUNTIME | NO_HOLD, METHOD_STOP},
	{RUNTIME | MIXED, METHOD_HOLD_AT_SAMPLE},
	{RUNTIME | STEADY, METHOD_HOLD_AT_SWITCH},
	{RUNTIME | STEADY | NO_SWITCHES, METHOD_HOLD},
	{RUNTIME | MIXED | STEADY, METHOD_HOLD_AT_SWITCH},
	{RUNTIME | MIXED | STEADY | NO_SWITCHES, METHOD_HOLD_AT_SAMPLE},
	{RUNTIME | MIXED | NO_PERF, METHOD_STOP},
	{RUNTIME | MIXED | NO_SWITCHES | IN_KERNEL, METHOD_STOP},
	{RUNTIME | MIXED | NO_HOLD, METHOD_STOP},

	{ALTERNATES, METHOD_HOLD_AT_SAMPLE},
	{ALTERNATES | RUNTIME, METHOD_HOLD_AT_SAMPLE},
	{ALTERNATES | RUNTIME | NO_PERF, METHOD_STOP},
	{ALTERNATES | RUNTIME | NO_PERF | NEVER, METHOD_HOLD},

	{LINE_IN_REGISTER, METHOD_PERF_ONE_SHOT},
	{LINE_IN_REGISTER | RUNTIME | STEADY, METHOD_HOLD_AT_SWITCH},
	{LINE_IN_REGISTER | ALTERNATES, METHOD_HOLD_AT_SAMPLE},
	{LINE_IN_REGISTER | RUNTIME | NO_SWITCHES, METHOD_HOLD_AT_SAMPLE},
	{LINE_IN_REGISTER | RUNTIME | NO_PERF, METHOD_STOP},
	{LINE_IN_REGISTER | RUNTIME | NO_PERF | NEVER, METHOD_HOLD},

	{ALWAYS | STEADY, METHOD_STOP},
	{ALWAYS | RUNTIME, METHOD_STOP},
	{ALWAYS | HARMED, METHOD_PERF_ONE_SHOT},
	{ALWAYS | HARMED | RUNTIME | MIXED, METHOD_HOLD_AT_SAMPLE},
	{ALWAYS | HARMED | NO_PERF, METHOD_NONE},

	{HARMED | IN_KERNEL, METHOD_PERF_ONE_SHOT},
	{HARMED | NO_PERF, METHOD_NONE},
	{HARMED | NO_PERF | RUNTIME | MIXED, METHOD_HOLD},
	{NEVER | DEEP, METHOD_HOLD_AT_SAMPLE},
	{NEVER | DEEP | NO_PERF, METHOD_NONE},
	{NEVER | RUNTIME | NO_SWITCHES, METHOD_HOLD},

	/* --nonblocking */
	{NEVER | NO_HOLD | DEEP | STEADY, METHOD_PERF_PERIODIC},
	{NEVER | NO_HOLD | RUNTIME, METHOD_UNHELD},
	{NEVER | NO_HOLD | RUNTIME | MIXED, METHOD_UNHELD},
};

START_TEST(the_method_follows_from_the_facts)
{
	ck_assert_int_eq(method_for(choices[_i].facts), choices[_i].method);
}
END_TEST

START_TEST(no_method_uses_what_is_forbidden_or_lacking)
{
	static const unsigned ruled_out_by[] = {
		[METHOD_PERF_PERIODIC] = NO_PERF | RUNTIME,
		[METHOD_PERF_ONE_SHOT] = NO_PERF | RUNTIME,
		[METHOD_INHERITED] = RUNTIME,
		[METHOD_HOLD] = NO_HOLD,
		[METHOD_HOLD_AT_SAMPLE] = NO_HOLD | NO_PERF,
		[METHOD_HOLD_AT_SWITCH] = NO_HOLD | NO_PERF | NO_SWITCHES,
		[METHOD_STOP] = NEVER | HARMED,
		[METHOD_NONE] = RUNTIME,
	};
	for (unsigned facts = 0; facts < COMBINATIONS; facts++)
		ck_assert_uint_eq(facts & ruled_out_by[method_for(facts)], 0);
}
END_TEST

START_TEST(nothing_is_stopped_by_default_where_perf_events_and_holds_see_all)
{
	for (unsigned facts = 0; facts < COMBINATIONS; facts++)
		if (!(facts & (ALWAYS | NO_PERF | NO_HOLD | IN_KERNEL)))
			ck_assert_int_ne(method_for(facts), METHOD_STOP);
}
END_TEST

UNIT_SUITE(method, no_method_uses_what_is_forbidden_or_lacking,
	   nothing_is_stopped_by_default_where_perf_events_and_holds_see_all)
UNIT_LOOP(the_method_follows_from_the_facts, COUNT_OF(choices))
