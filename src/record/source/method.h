/* The ways to take the stack of a running thread, and the choice between them. */
#pragma once

#include "record/source/ptrace_use.h"

#include <stdbool.h>

enum method {
	METHOD_PERF_PERIODIC,  /* the kernel samples it by its CPU time */
	METHOD_PERF_ONE_SHOT,  /* the kernel samples it once for each tick */
	METHOD_INHERITED,      /* the kernel reports on it and on the threads that it starts */
	METHOD_HOLD,	       /* a runtime's frames, read from the thread's own CPU */
	METHOD_HOLD_AT_SAMPLE, /* the same at a perf sample, which adds the registers */
	METHOD_HOLD_AT_SWITCH, /* the same with the registers that the hold's own switch reports */
	METHOD_UNHELD,	       /* a runtime's frames, read while they change */
	METHOD_STOP,
	METHOD_NONE,
};

/* All that decides the method. All false is a native thread, and no perf events. */
struct method_facts {
	enum ptrace_use ptrace;
	bool wants_registers; /* beside a runtime's frames: for native ones, or with the kernel's */
	bool is_harmed_by_stops;
	bool has_perf_event;
	bool sees_switches; /* perf events give the registers with which a thread leaves its CPU */
	bool can_be_held;
	bool has_line_in_register; /* the process's runtime keeps that of its leaf there */

	bool is_followed; /* by inherited events */
	bool is_beside;	  /* it shares the sampling thread's CPU */
	bool has_runtime_frames;
	bool alternates;	     /* between having those and having none */
	bool is_deep;		     /* beyond what a perf sample copies */
	bool has_unseen_kernel_time; /* of which this user gets no perf samples */
	bool suits_periodic_event;
};

enum method choose_method(const struct method_facts *facts);
