#include "record/source/policy.h"

#include "base/clock.h"
#include "runtime/sanitizer.h"
#include "target/kernel.h"

#define SMALL_RINGS_NSEC (10 * NSEC_PER_SEC)

struct program_state {
	uint64_t execs;
	uint64_t checked_generation; /* of the address space */
	const char *harm_code;
	const char *harm; /* NULL while it may be stopped */
	bool was_told;
};

static bool has_perf_events(const struct policy *policy)
{
	return policy->perf.fd >= 0;
}

static void probe_perf_events(struct policy *policy)
{
	if (!policy->has_probed)
		perf_probe_init(&policy->perf, &policy->perf_refusal);
	policy->has_probed = true;
}

void policy_init(struct policy *policy, struct process_table *table,
		 const struct sampler_config *config)
{
	*policy = (struct policy){
		.config = config,
		.diagnostics = &table->programs.buffer->diagnostics,
		.process_part = process_table_add_process_part(table, sizeof(struct program_state)),
		.thread_part = process_table_add_thread_part(table, sizeof(struct thread_history)),
		.perf.fd = -1,
	};
	if (config->ptrace != PTRACE_USE_ALWAYS)
		probe_perf_events(policy);
}

void policy_deinit(struct policy *policy)
{
	perf_probe_deinit(&policy->perf);
}

static struct program_state *state_of(const struct policy *policy, const struct process *process)
{
	struct program_state *state = process_part(process, policy->process_part);
	if (state->execs != process->program.execs)
		*state = (struct program_state){.execs = process->program.execs};
	return state;
}

struct thread_history *policy_history(const struct policy *policy, const struct thread *thread)
{
	struct thread_history *history = thread_part(thread, policy->thread_part);
	if (history->execs != thread->process->program.execs)
		*history = (struct thread_history){.execs = thread->process->program.execs,
						   .is_followed = history->is_followed};
	return history;
}

static void tell_harm(const struct policy *policy, const struct process *process)
{
	struct program_state *state = state_of(policy, process);
	state->was_told = true;
	if (has_perf_events(policy))
		diagnostics_notice_again(policy->diagnostics, state->harm_code,
					 "%d (%s): %s; it is now sampled without stops, as with "
					 "--ptrace never",
					 process->pid, program_name(process), state->harm);
	else
		diagnostics_notice_again(policy->diagnostics, state->harm_code,
					 "%d (%s): %s; it is not stopped again, so its native code "
					 "runs without stacks: %s",
					 process->pid, program_name(process), state->harm,
					 policy->perf_refusal.message);
}

bool policy_may_stop(const struct policy *policy, const struct process *process)
{
	const struct program_state *state = state_of(policy, process);
	if (policy->config->ptrace == PTRACE_USE_NEVER)
		return false;
	/* A danger that was foreseen is told only once it makes a difference. */
	if (state->harm && !state->was_told)
		tell_harm(policy, process);
	return !state->harm;
}

static struct method_facts gather_facts(const struct policy *policy, const struct thread *thread)
{
	const struct sampler_config *config = policy->config;
	const struct thread_history *history = policy_history(policy, thread);
	const struct runtime_set *runtimes = thread->process->program.runtimes;
	int64_t now = kernel_now();
	/* Only time is counted from stacks that may be an interval old. */
	bool allows_periodic_events = config->tick_scope == TICK_ALL_THREADS &&
				      !policy->estimates_growth &&
				      now >= policy->small_rings_until_nsec;
	return (struct method_facts){
		.ptrace = config->ptrace,
		.wants_registers = config->frame_kind == FRAMES_MIXED || config->shows_kernel,
		.is_harmed_by_stops = state_of(policy, thread->process)->was_told,
		.has_perf_event = has_perf_events(policy) && now >= history->ringless_until_nsec,
		/* A switch has the scheduler's frames, and a snapshot cannot wait for the first. */
		.sees_switches = policy->perf.sees_kernel && !config->shows_kernel &&
				 config->tick_scope == TICK_ALL_THREADS,
		.can_be_held = config->may_hold && now >= history->unholdable_until_nsec,
		.has_line_in_register = runtimes && runtime_set_wants_registers(runtimes),
		.is_followed = history->is_followed,
		.is_beside = history->was_beside,
		.has_runtime_frames = history->has_runtime_frames,
		.alternates = history->alternating_samples > 0,
		.is_deep = history->deep_until_nsec > now,
		.has_unseen_kernel_time = history->stops_left > 0,
		.suits_periodic_event = allows_periodic_events && history->suits_periodic_event,
	};
}

static enum method choose(const struct policy *policy, const struct process *process,
			  struct method_facts facts)
{
	enum method method = choose_method(&facts);
	if (method != METHOD_STOP || policy_may_stop(policy, process))
		return method;
	facts.is_harmed_by_stops = true;
	return choose_method(&facts);
}

enum method policy_method(const struct policy *policy, const struct thread *thread)
{
	return choose(policy, thread->process, gather_facts(policy, thread));
}

bool policy_considers_runtimes(const struct policy *policy, const struct process *process)
{
	return policy->config->ptrace != PTRACE_USE_ALWAYS || state_of(policy, process)->harm;
}

bool policy_keeps_deep_stacks(const struct policy *policy, const struct thread *thread)
{
	struct method_facts facts = gather_facts(policy, thread);
	facts.is_deep = true;
	enum method method = choose(policy, thread->process, facts);
	return method == METHOD_HOLD_AT_SAMPLE || method == METHOD_HOLD_AT_SWITCH ||
	       method == METHOD_STOP;
}

static void forbid_stops(struct policy *policy, const struct process *process, const char *code,
			 const char *harm)
{
	struct program_state *state = state_of(policy, process);
	probe_perf_events(policy);
	state->harm_code = code;
	state->harm = harm;
}

void policy_note_harm(struct policy *policy, const struct process *process, const char *code,
		      const char *harm)
{
	if (state_of(policy, process)->was_told)
		return;
	forbid_stops(policy, process, code, harm);
	tell_harm(policy, process);
}

void policy_check_program(struct policy *policy, const struct process *process)
{
	static const char harm[] = "a stop can make the exit check of its sanitizer fail";
	struct program_state *state = state_of(policy, process);
	uint64_t generation = address_space_generation(process->program.space);
	if (state->checked_generation == generation)
		return;
	state->checked_generation = generation;
	/* LeakSanitizer attaches to the program's threads at exit, and aborts if one is taken. */
	if (policy->config->ptrace == PTRACE_USE_NEVER || state->harm ||
	    !sanitizer_is_mapped(process->program.space, process->program.entry))
		return;
	probe_perf_events(policy);
	if (policy->config->ptrace == PTRACE_USE_AUTO || has_perf_events(policy))
		forbid_stops(policy, process, "sanitizer", harm);
	else
		diagnostics_notice(policy->diagnostics, "sanitizer",
				   "%d (%s): %s, and sampling without stops is not possible: %s",
				   process->pid, program_name(process), harm,
				   policy->perf_refusal.message);
}

bool policy_note_kernel_time(const struct policy *policy, const struct thread *thread)
{
	struct thread_history *history = policy_history(policy, thread);
	diagnostics_count(policy->diagnostics, STAT_PERF_WITHHELD, 1);
	if (history->stops_left > 0)
		return policy_may_stop(policy, thread->process);
	/* One late interrupt, as in a virtual machine, looks the same as one withheld sample. */
	bool is_doubtful = !history->has_kernel_time && policy->config->ptrace != PTRACE_USE_NEVER;
	if (!history_note_kernel_time(history))
		return is_doubtful;
	if (!policy_may_stop(policy, thread->process) || thread_files_is_traced(&thread->files))
		return false;
	history_begin_stops(history);
	return true;
}

void policy_note_locked_memory_shortage(struct policy *policy)
{
	policy->small_rings_until_nsec = kernel_now() + SMALL_RINGS_NSEC;
}

void policy_note_unsampled_faults(struct policy *policy)
{
	policy->estimates_growth = true;
}

void policy_restate(const struct policy *policy, const struct process_table *table)
{
	array_for_each (process, &table->processes)
		if (state_of(policy, *process)->was_told)
			tell_harm(policy, *process);
}
