/* Running totals that say what a run cost, and what it lost or had to guess. */
#pragma once

#include <stdint.h>

enum stat_kind {
	STAT_TICKS,
	STAT_TICKS_MISSED,
	STAT_STOPS,
	STAT_STOP_USEC,
	STAT_STACKS_TRUNCATED, /* samples whose stack did not reach the root */
	STAT_RAW_DROPPED,
	STAT_PROFILER_CPU_USEC,

	/* From here on, a total is written only when it is not zero. */
	STAT_FIRST_OPTIONAL,
	STAT_SAMPLES_UNSEEN = STAT_FIRST_OPTIONAL, /* time that is known, under a marker frame */
	STAT_VISITS_DEFERRED, /* polls of a thread that were left to a later tick */
	STAT_PERF_SAMPLES,    /* running stacks that the kernel copied */
	STAT_HOLDS,	      /* times that a thread was kept off its CPU and read */
	STAT_HOLD_USEC,
	STAT_HOLDS_FAILED,	  /* the thread ran on elsewhere, so the read was dropped */
	STAT_UNHELD_READS,	  /* a runtime's stacks that were read while their thread ran */
	STAT_CALLS_RESTARTED,	  /* EINTR from a stop, turned into a restart */
	STAT_SHORT_TRANSFERS,	  /* reads and writes that a stop cut short */
	STAT_TRANSFERS_COMPLETED, /* those that a stop cut, and that were then made whole */
	STAT_WALKS_LIBUNWIND,	  /* walks with a step by each fallback */
	STAT_WALKS_FRAME_POINTER,
	STAT_WALKS_RECOVERED, /* walks that had to find a register on the stack */
	STAT_PYTHON_READS,    /* Python stacks that were read, not reused */
	STAT_PYTHON_REJECTED, /* those that changed while they were read */
	STAT_PYTHON_LINES_LOST,
	STAT_RUNTIME_REJECTED, /* these three for the other languages */
	STAT_RUNTIME_FRAMES_LOST,
	STAT_RUNTIME_LINES_LOST,
	STAT_PERF_LOST,		  /* records that the kernel dropped */
	STAT_PERF_STACKS_CUT,	  /* stacks beyond the kernel's copy limit */
	STAT_PERF_STACKS_RETAKEN, /* copies that were too short, and gave way to a later stack */
	STAT_PERF_WITHHELD,	  /* samples in the kernel, which an ordinary user may not see */
	STAT_HEAP_DROPPED,	  /* heap events that the shim could not hand over */
	STAT_HEAP_THINNED, /* heap samples that were left out, and whose weight others carry */
	STAT_STACKS_SHED,  /* deep stacks that were cut, since the writer could not keep up */
	STAT_PROCESSES_UNREADABLE,    /* that a selector matched, and that were left out */
	STAT_NATIVE_FRAMES_LOST,      /* mixed stacks whose native walk ended first */
	STAT_INTERPRETED_FRAMES_LOST, /* perf samples of a thread that had just entered a runtime */
	STAT_DEBUG_INFO_REFUSED, /* files of names that exist, or should, and could not be used */
	STAT_NAMES_LATE, /* addresses of generated code that were named after their samples */
	STAT_TASK_READS,
	STAT_TASKS_REJECTED, /* reads that were torn, twice in a row */
	STAT_TASK_SUBSETS, /* samples of a process that read only some of its tasks, with weights */
	STAT_TASK_NAMES_FOLDED, /* reads whose task lost part of its name, as there were too many */
	STAT_FAULT_SAMPLES,	/* page faults whose stacks the kernel copied */
	STAT_FAULT_SAMPLES_DROPPED, /* by a full ring, so that rarer ones stood in */
	STAT_FAULT_STACKS_LOST,	    /* sampled faults whose interpreted frames could not be had */

	/* What the kernel counted for the target during the run. */
	STAT_USER_USEC,
	STAT_SYSTEM_USEC,
	STAT_MINOR_FAULTS,
	STAT_MAJOR_FAULTS,
	STAT_QUEUED_USEC,
	STAT_THROTTLED_PERIODS, /* in which one of its cgroups reached its CPU limit */
	STAT_THROTTLED_USEC,
	STAT_COUNT,
};

struct stats {
	uint64_t totals[STAT_COUNT];
};

/* The key of each total in a stats record. */
extern const char *const stat_words[STAT_COUNT];
