#include "record/source/method.h"

enum method choose_method(const struct method_facts *facts)
{
	bool may_stop = facts->ptrace != PTRACE_USE_NEVER && !facts->is_harmed_by_stops;
	if (may_stop && facts->ptrace == PTRACE_USE_ALWAYS)
		return METHOD_STOP;
	if (facts->is_followed && !facts->has_runtime_frames)
		return METHOD_INHERITED;

	/* If one reading chose the method for another, time would move between the two kinds. */
	bool needs_registers = !facts->has_runtime_frames || facts->alternates ||
			       facts->wants_registers || facts->has_line_in_register;
	bool needs_stillness = facts->has_runtime_frames || facts->alternates || facts->is_deep;
	/*
	 * A plain hold from another CPU is drawn to system calls. Reports of switches show when
	 * that matters, and are cheap if there are few. Otherwise a perf sample chooses the moment.
	 */
	if (facts->has_runtime_frames && facts->can_be_held && facts->has_perf_event &&
	    facts->sees_switches) {
		if (facts->suits_periodic_event)
			return METHOD_HOLD_AT_SWITCH;
		if (!facts->is_beside)
			return METHOD_HOLD_AT_SAMPLE;
	}
	bool lacks_registers =
		needs_registers && (!facts->has_perf_event || facts->has_unseen_kernel_time);
	if (may_stop && (lacks_registers || (needs_stillness && !facts->can_be_held)))
		return METHOD_STOP;

	/* From here on, what only a stop could give is done without. */
	if (needs_stillness && facts->can_be_held && needs_registers && facts->has_perf_event)
		return METHOD_HOLD_AT_SAMPLE;
	if (facts->has_runtime_frames)
		return facts->can_be_held ? METHOD_HOLD : METHOD_UNHELD;
	if (!facts->has_perf_event)
		return METHOD_NONE;
	return facts->suits_periodic_event ? METHOD_PERF_PERIODIC : METHOD_PERF_ONE_SHOT;
}
