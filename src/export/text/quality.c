/* The closing lines: how much was sampled, what it cost the target, and what was lost. */
#include "base/clock.h"
#include "export/remarks.h"
#include "export/text/parts.h"

/* Shown when not zero, each before its count. */
static const char *const losses[STAT_COUNT] = {
	[STAT_RAW_DROPPED] = "Sample times dropped for a slow output (no count was lost)",
	[STAT_SAMPLES_UNSEEN] = "Samples whose time is known but whose stack was not seen",
	[STAT_VISITS_DEFERRED] = "Looks at a thread put off, for lack of time or of CPUs",
	[STAT_HOLDS_FAILED] = "Holds dropped because the thread did not stand still",
	[STAT_CALLS_RESTARTED] = "System calls restarted after a stop",
	[STAT_SHORT_TRANSFERS] = "Reads or writes cut short by a stop (--ptrace never avoids it)",
	[STAT_TRANSFERS_COMPLETED] = "Reads or writes completed after a stop",
	[STAT_WALKS_LIBUNWIND] = "Stack walks that fell back on libunwind",
	[STAT_WALKS_FRAME_POINTER] = "Stack walks that fell back on frame pointers",
	[STAT_WALKS_RECOVERED] = "Stack walks that had to find a register on the stack",
	[STAT_PYTHON_REJECTED] = "Python stacks rejected because they changed while being read",
	[STAT_PYTHON_LINES_LOST] = "Python frames that lost their line",
	[STAT_RUNTIME_REJECTED] =
		"A runtime's stacks rejected because they changed while being read",
	[STAT_RUNTIME_FRAMES_LOST] = "A runtime's frames that could not be named",
	[STAT_RUNTIME_LINES_LOST] = "A runtime's frames that lost their line",
	[STAT_PERF_LOST] = "Records dropped by the kernel",
	[STAT_PERF_STACKS_CUT] = "Stacks beyond the kernel's copy limit",
	[STAT_PERF_STACKS_RETAKEN] = "Stacks taken again, since the kernel's copy was too short",
	[STAT_PERF_WITHHELD] = "Perf samples withheld, since they fell in the kernel",
	[STAT_HEAP_DROPPED] = "Heap events dropped",
	[STAT_HEAP_THINNED] =
		"Heap samples left out while others carry their weight (unbiased, but coarser)",
	[STAT_STACKS_SHED] =
		"Deep stacks cut to their innermost frames, since the writer could not keep up",
	[STAT_PROCESSES_UNREADABLE] = "Processes left out, since they may not be read",
	[STAT_NATIVE_FRAMES_LOST] = "Mixed stacks that lack some native frames",
	[STAT_INTERPRETED_FRAMES_LOST] =
		"Perf samples without their interpreted frames (taken again, or marked)",
	[STAT_DEBUG_INFO_REFUSED] = "Files of debug info that were passed over",
	[STAT_NAMES_LATE] = "Addresses of generated code that its perf map listed only later",
	[STAT_TASKS_REJECTED] = "Tasks rejected because they changed while being read",
	[STAT_TASK_SUBSETS] =
		"Samples of only some of the tasks, weighted for all (rare ones may be missed)",
	[STAT_TASK_NAMES_FOLDED] = "Task names cut short, or folded since there were too many",
	[STAT_FAULT_SAMPLES_DROPPED] = "Page-fault samples dropped in bursts, for rarer ones",
	[STAT_FAULT_STACKS_LOST] = "Page-fault samples without their interpreted frames (marked)",
};

static void put_rate(const struct text_output *out, const struct profile *profile)
{
	const uint64_t *totals = profile->stats.totals;
	uint64_t samples = profile->recorded_samples, missed = totals[STAT_TICKS_MISSED];
	uint64_t truncated = totals[STAT_STACKS_TRUNCATED];
	if (!totals[STAT_TICKS] || !profile->recorded_usec) {
		put_paragraph(out, "%s sample%s", as_count(samples).text, plural(samples));
		return;
	}
	double rate = (double)totals[STAT_TICKS] * USEC_PER_SEC / (double)profile->recorded_usec;
	put_paragraph(out, "%s sample%s at %.*f Hz, %s missed tick%s, %s truncated stack%s",
		      as_count(samples).text, plural(samples), rate < 10 ? 2 : 0, rate,
		      as_count(missed).text, plural(missed), as_count(truncated).text,
		      plural(truncated));
}

/* The ways that need no stop. */
static void put_methods(const struct text_output *out, const struct profile *profile)
{
	const uint64_t *totals = profile->stats.totals;
	uint64_t sampled = totals[STAT_PERF_SAMPLES], unheld = totals[STAT_UNHELD_READS];
	if (sampled)
		put_paragraph(out, "Perf events gave %s stack%s", as_count(sampled).text,
			      plural(sampled));
	if (totals[STAT_FAULT_SAMPLES])
		put_paragraph(out, "Page faults gave %s stack%s",
			      as_count(totals[STAT_FAULT_SAMPLES]).text,
			      plural(totals[STAT_FAULT_SAMPLES]));
	if (totals[STAT_HOLDS])
		put_paragraph(out, "Threads were held for %s in %s hold%s",
			      as_time(totals[STAT_HOLD_USEC]).text,
			      as_count(totals[STAT_HOLDS]).text, plural(totals[STAT_HOLDS]));
	if (unheld)
		put_paragraph(out, "An interpreter was read %s time%s as it ran",
			      as_count(unheld).text, plural(unheld));
	if (totals[STAT_TASK_READS])
		put_paragraph(out, "Tasks were read %s time%s, apart from the samples of threads",
			      as_count(totals[STAT_TASK_READS]).text,
			      plural(totals[STAT_TASK_READS]));
}

static void put_stops(const struct text_output *out, const struct profile *profile)
{
	const uint64_t *totals = profile->stats.totals;
	struct number_text own = as_time(totals[STAT_PROFILER_CPU_USEC]);
	if (totals[STAT_STOPS])
		put_paragraph(out, "Threads were stopped for %s in %s stop%s; sprof used %s of CPU",
			      as_time(totals[STAT_STOP_USEC]).text,
			      as_count(totals[STAT_STOPS]).text, plural(totals[STAT_STOPS]),
			      own.text);
	else if (totals[STAT_PROFILER_CPU_USEC])
		put_paragraph(out, "No thread was stopped; sprof used %s of CPU", own.text);
}

void put_quality(struct report *report)
{
	const struct profile *profile = report->profile;
	const struct text_output *out = &report->out;
	const uint64_t *totals = profile->stats.totals;
	fputc('\n', out->file);
	if (view_filters(&profile->view))
		put_paragraph(out, "In the whole recording:");
	if (profile->mode != MODE_HEAP)
		put_rate(out, profile);
	else if (totals[STAT_STACKS_TRUNCATED])
		put_paragraph(out, "Truncated stacks: %s",
			      as_count(totals[STAT_STACKS_TRUNCATED]).text);
	put_methods(out, profile);
	put_stops(out, profile);
	for (int kind = 0; kind < STAT_COUNT; kind++)
		if (losses[kind] && totals[kind])
			put_paragraph(out, "%s: %s", losses[kind], as_count(totals[kind]).text);
	const char *ended_children = ended_children_note(profile);
	if (ended_children)
		put_paragraph(out, "%s", ended_children);
	if (profile->runs_cut_short)
		put_paragraph(out, "%zu run%s cut short", profile->runs_cut_short,
			      plural(profile->runs_cut_short));
	if (profile->runs_without_stacks)
		put_paragraph(out, "The stream holds no stacks, so totals are inferred from those "
				   "of lines; one with <= is too high if its function recurses");
}
