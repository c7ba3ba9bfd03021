#include "model/stats.h"

const char *const stat_words[STAT_COUNT] = {
	[STAT_TICKS] = "ticks",
	[STAT_TICKS_MISSED] = "ticks_missed",
	[STAT_STOPS] = "stops",
	[STAT_STOP_USEC] = "stop_usec",
	[STAT_STACKS_TRUNCATED] = "stacks_truncated",
	[STAT_RAW_DROPPED] = "raw_dropped",
	[STAT_PROFILER_CPU_USEC] = "profiler_cpu_usec",
	[STAT_SAMPLES_UNSEEN] = "samples_unseen",
	[STAT_VISITS_DEFERRED] = "visits_deferred",
	[STAT_CALLS_RESTARTED] = "calls_restarted",
	[STAT_SHORT_TRANSFERS] = "short_transfers",
	[STAT_WALKS_LIBUNWIND] = "walks_libunwind",
	[STAT_WALKS_FRAME_POINTER] = "walks_frame_pointer",
	[STAT_WALKS_RECOVERED] = "walks_recovered",
	[STAT_PYTHON_READS] = "python_reads",
	[STAT_PYTHON_REJECTED] = "python_rejected",
	[STAT_PYTHON_LINES_LOST] = "python_lines_lost",
	[STAT_PERF_LOST] = "perf_lost",
	[STAT_PERF_STACKS_CUT] = "perf_stacks_cut",
	[STAT_HEAP_DROPPED] = "heap_dropped",
};
