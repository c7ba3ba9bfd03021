#include "record/source/policy.h"

#include "runtime/sanitizer.h"
#include "target/perf_ring.h"

struct program_state {
	uint64_t execs;
	uint64_t checked_generation; /* of the address space */
	struct program_history history;
};

enum method choose_method(const struct program_history *history,
			  const struct capabilities *capabilities)
{
	bool avoids_harm = history->harmed_by_stops && capabilities->has_perf_events;
	return capabilities->may_stop && !avoids_harm ? METHOD_STOP : METHOD_PERF;
}

void policy_init(struct policy *policy, struct process_table *table, bool may_stop)
{
	/* Opening a first perf event is slow, so where stops are allowed it waits for a need. */
	struct error refusal;
	*policy = (struct policy){
		.capabilities = {may_stop, !may_stop && perf_ring_allowed(&refusal)},
		.diagnostics = &table->programs.buffer->diagnostics,
		.part = process_table_add_process_part(table, sizeof(struct program_state)),
	};
}

static struct program_state *state_of(const struct policy *policy, const struct process *process)
{
	struct program_state *state = process_part(process, policy->part);
	if (state->execs != process->program.execs)
		*state = (struct program_state){.execs = process->program.execs};
	return state;
}

enum method policy_method(const struct policy *policy, const struct process *process)
{
	return choose_method(&state_of(policy, process)->history, &policy->capabilities);
}

void policy_note_harm(struct policy *policy, const struct process *process, const char *code,
		      const char *harm)
{
	if (policy_method(policy, process) != METHOD_STOP)
		return;
	struct error refusal;
	struct capabilities *capabilities = &policy->capabilities;
	capabilities->has_perf_events =
		capabilities->has_perf_events || perf_ring_allowed(&refusal);
	state_of(policy, process)->history.harmed_by_stops = true;
	if (capabilities->has_perf_events)
		diagnostics_notice(
			policy->diagnostics, code,
			"%d (%s): %s; it is now sampled without stops, as with --nonblocking",
			process->pid, program_name(process), harm);
	else
		diagnostics_notice(policy->diagnostics, code,
				   "%d (%s): %s, and sampling without stops is not possible: %s",
				   process->pid, program_name(process), harm, refusal.message);
}

void policy_check_program(struct policy *policy, const struct process *process)
{
	struct program_state *state = state_of(policy, process);
	uint64_t generation = address_space_generation(process->program.space);
	if (state->checked_generation == generation)
		return;
	state->checked_generation = generation;
	/* LeakSanitizer attaches to the program's threads at exit, and aborts if one is taken. */
	if (policy_method(policy, process) == METHOD_STOP &&
	    sanitizer_is_mapped(process->program.space, process->program.entry))
		policy_note_harm(policy, process, "sanitizer",
				 "a stop can make the exit check of its sanitizer fail");
}
