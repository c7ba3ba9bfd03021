/* The user's settings, taken apart into what the sampler acts on. Nothing below asks for a mode. */
#pragma once

#include "record/account/time.h"
#include "record/source/ptrace_use.h"
#include "record/stack/builder.h"
#include "target/selection.h"

/* Which threads each tick samples. */
enum tick_scope {
	TICK_NOTHING, /* there are no ticks */
	TICK_ALL_THREADS,
	TICK_GIL_HOLDERS,
	TICK_SNAPSHOT, /* all threads and their locks, in one tick */
};

/* With --memory, the longest time from one reading of resident memory to the next. */
enum { RESIDENT_INTERVAL_USEC = 10000 };

struct sampler_config {
	const struct selection *selection;
	pid_t target_pid; /* 0 if there is no single target */
	bool is_launched;
	bool follows_children;
	bool records_forks; /* all of them, or those that a selector still matches */
	bool suggests_children;
	bool defines_lazily; /* a process that starts later is listed once it has a sample */
	int64_t interval_nsec;
	bool keeps_times;

	enum tick_scope tick_scope;
	enum weighting weighting;
	bool wants_waiting_stacks;
	bool finds_waits; /* what threads wait on, and who holds it */
	bool samples_tasks;
	bool reads_locals;
	enum frame_kind frame_kind;
	enum ptrace_use ptrace;
	bool may_hold;
	bool shows_kernel;
	const struct kernel_symbols *kernel_symbols;
	struct inherited_events *early_events; /* on a command; the sampler takes them over */

	bool tracks_resident_memory;
	struct collector *heap_collector; /* NULL unless allocations are sampled */
	int64_t heap_interval_bytes;
};
