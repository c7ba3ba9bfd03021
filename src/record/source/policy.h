/* Gathers the facts for choose_method from the settings, the system, processes and threads. */
#pragma once

#include "record/process/table.h"
#include "record/source/config.h"
#include "record/source/history.h"
#include "record/source/method.h"
#include "target/perf_ring.h"

struct policy {
	const struct sampler_config *config;
	struct diagnostics *diagnostics;
	struct process_part process_part;
	struct thread_part thread_part;

	bool has_probed;
	struct perf_probe perf;
	struct error perf_refusal;
	int64_t small_rings_until_nsec; /* since locked memory ran out */
	bool estimates_growth; /* from running stacks, which must then be of the very moment */
};

void policy_init(struct policy *policy, struct process_table *table,
		 const struct sampler_config *config);
void policy_deinit(struct policy *policy);

/* An exec clears all but whether it is followed. */
struct thread_history *policy_history(const struct policy *policy, const struct thread *thread);

enum method policy_method(const struct policy *policy, const struct thread *thread);
/* Whether the method may depend on the thread's having a runtime's frames. */
bool policy_considers_runtimes(const struct policy *policy, const struct process *process);
/* Whether a stack too deep for a perf sample could be had whole in another way. */
bool policy_keeps_deep_stacks(const struct policy *policy, const struct thread *thread);
/* For a stack that nothing but a stop can give. */
bool policy_may_stop(const struct policy *policy, const struct process *process);

/* Looks for known dangers in a program that has been prepared. Cheap while its mappings stay. */
void policy_check_program(struct policy *policy, const struct process *process);
/* Ends the stops of a process until its next exec, and tells the user. Both are literals. */
void policy_note_harm(struct policy *policy, const struct process *process, const char *code,
		      const char *harm);
/* A perf sample fell in the kernel, unseen. Returns whether its time goes to a later sample. */
bool policy_note_kernel_time(const struct policy *policy, const struct thread *thread);
void policy_note_locked_memory_shortage(struct policy *policy);
void policy_note_unsampled_faults(struct policy *policy);
/* Tells a new run of the harm that was seen before it. */
void policy_restate(const struct policy *policy, const struct process_table *table);
