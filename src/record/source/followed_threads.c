#include "record/source/followed_threads.h"

#include "base/cleanup.h"
#include "record/process/thread_name.h"
#include "record/process/title.h"
#include "record/source/reported_code.h"
#include "target/kernel.h"

/* Of CPU time. From then on, a thread has lived long enough to be worth an event of its own. */
#define YOUTH_NSEC (20 * NSEC_PER_MSEC)
/* The other methods tell an ordinary user more of time in the kernel. */
#define USER_YOUTH_NSEC (5 * NSEC_PER_MSEC)

/* Of CPU time. Only a poll finds a runtime, but none has started this soon. */
#define STARTUP_NSEC (3 * NSEC_PER_MSEC)
/* Only polls can make a thread idle. */
#define LONG_SLEEP_NSEC (250 * NSEC_PER_MSEC)
/* What goes beyond it counts only once /proc shows it. */
#define LONGEST_KERNEL_RUN_NSEC NSEC_PER_MSEC

enum phase { PHASE_UNKNOWN, PHASE_ON_CPU, PHASE_QUEUED, PHASE_ASLEEP };

struct followed_thread {
	bool is_covered;
	bool needs_polls; /* as a sample has shown */
	enum phase phase;
	int64_t phase_nsec;	  /* until which that has been accounted for */
	struct schedstat times;	  /* added up from its switches */
	int64_t sampled_cpu_nsec; /* the part of it that has a stack */
};

struct followed_process {
	struct reported_code *code; /* NULL if it is not known */
	pid_t ancestor;		    /* the process that the events were attached to */
	bool has_runtime; /* as its parent had; the program itself may not have been read */
	bool generates_code;
};

void followed_threads_init(struct followed_threads *followed, struct sampler *sampler,
			   const struct inherited_settings *settings)
{
	struct process_table *table = &sampler->table;
	*followed = (struct followed_threads){
		.sampler = sampler,
		.settings = *settings,
		.thread_part = process_table_add_thread_part(table, sizeof(struct followed_thread)),
		.process_part =
			process_table_add_process_part(table, sizeof(struct followed_process)),
	};
}

static struct followed_thread *state_of(const struct followed_threads *followed,
					const struct thread *thread)
{
	return thread_part(thread, followed->thread_part);
}

static struct followed_process *process_state_of(const struct followed_threads *followed,
						 const struct process *process)
{
	return process_part(process, followed->process_part);
}

static int64_t youth_nsec(const struct followed_threads *followed)
{
	return followed->settings.contents.sees_kernel ? YOUTH_NSEC : USER_YOUTH_NSEC;
}

static bool is_followed(const struct followed_threads *followed, const struct thread *thread)
{
	return sampler_history(followed->sampler, thread)->is_followed;
}

static void set_followed(const struct followed_threads *followed, const struct thread *thread,
			 bool is_followed)
{
	history_set_followed(sampler_history(followed->sampler, thread), is_followed);
}

bool followed_threads_cover(const struct followed_threads *followed, const struct thread *thread)
{
	return state_of(followed, thread)->is_covered;
}

/* From its latest reading on. */
static void follow(struct followed_threads *followed, const struct thread *thread)
{
	const struct thread_account *account = sampler_account(followed->sampler, thread);
	*state_of(followed, thread) = (struct followed_thread){
		.is_covered = true,
		.times = {account->cpu_nsec, account->queued_nsec, 0},
		.sampled_cpu_nsec = account->cpu_nsec,
	};
	set_followed(followed, thread, true);
}

void followed_threads_note_attached(struct followed_threads *followed, struct thread *thread)
{
	struct followed_process *process_state = process_state_of(followed, thread->process);
	state_of(followed, thread)->is_covered = true;
	/* A command's first thread is no sign of brief ones. */
	if (sampler_account(followed->sampler, thread)->cpu_nsec < youth_nsec(followed) &&
	    !thread->is_old && thread->files.tid != followed->sampler->config.target_pid)
		follow(followed, thread);
	if (!process_state->code) {
		process_state->code = reported_code_read(thread->process->pid, thread->files.tid);
		process_state->ancestor = thread->process->pid;
	}
}

static void forget_code(struct followed_threads *followed)
{
	array_for_each (process, &followed->sampler->table.processes)
		reported_code_release(TAKE(process_state_of(followed, *process)->code));
}

void followed_threads_handle_event(struct followed_threads *followed,
				   const struct process_event *event)
{
	if (event->kind == PROCESS_REMOVED)
		reported_code_release(process_state_of(followed, event->process)->code);
}

static bool has_runtime(const struct followed_threads *followed, const struct process *process)
{
	const struct runtime_set *runtimes = process->program.runtimes;
	return process_state_of(followed, process)->has_runtime ||
	       (runtimes && (runtime_set_found(runtimes) || runtime_set_found_on_stack(runtimes)));
}

static struct process *add_fork(struct followed_threads *followed, const struct thread *forker,
				const struct thread_report *report)
{
	struct sampler *sampler = followed->sampler;
	struct process *parent = forker->process;
	bool follows = sampler->config.follows_children;
	struct process *child = process_table_find(&sampler->table, report->pid);
	if (!child && (follows || parent->is_matched))
		child = process_table_add_fork(&sampler->table, report->pid, parent,
					       forker->name.text, !follows, report->time_nsec);
	if (!child)
		return NULL;
	struct followed_process *process_state = process_state_of(followed, child),
				*old = process_state_of(followed, parent);
	reported_code_release(process_state->code);
	*process_state = (struct followed_process){reported_code_share(old->code), old->ancestor,
						   .has_runtime = has_runtime(followed, parent)};
	return child;
}

static void take_fork(struct followed_threads *followed, const struct thread_report *report)
{
	struct sampler *sampler = followed->sampler;
	const struct thread *parent =
		process_table_find_thread(&sampler->table, report->parent_tid);
	if (!parent || parent->process->is_dropped)
		return;
	struct process *process = report->pid == report->parent_pid
					  ? parent->process
					  : add_fork(followed, parent, report);
	if (!process)
		return;
	struct thread *thread =
		process_table_add_thread(&sampler->table, process, report->tid, report->time_nsec);
	if (!*thread->name.text)
		thread_name_assume(thread, &sampler->buffer, parent->name.text);
	sampler_handle_events(sampler);
	*state_of(followed, thread) = (struct followed_thread){
		.is_covered = true, .phase = PHASE_QUEUED, .phase_nsec = report->time_nsec};
	set_followed(followed, thread, true);
	thread_account_note_birth(&sampler->time, sampler_account(sampler, thread),
				  report->time_nsec);

	/* The parent's samples are paid for. An ordinary user's would not show who calls the
	 * kernel. */
	struct followed_thread *theirs = state_of(followed, parent);
	if (followed->settings.contents.sees_kernel && !is_followed(followed, parent) &&
	    !theirs->needs_polls && !parent->is_idle && !has_runtime(followed, parent->process))
		follow(followed, parent);
}

static void take_exec(struct followed_threads *followed, struct process *process, const char *name)
{
	struct sampler *sampler = followed->sampler;
	struct followed_process *process_state = process_state_of(followed, process);
	reported_code_release(process_state->code);
	*process_state = (struct followed_process){
		reported_code_create(process->pid, process_state->ancestor),
		.ancestor = process_state->ancestor};
	if (process->is_matched && !selection_may_match(sampler->config.selection, name))
		process_table_drop(&sampler->table, process);
	else
		title_note_exec(process, name, &sampler->buffer);
}

/* The thread had a CPU, in this stack, until then. */
static void add_stack(struct followed_threads *followed, struct thread *thread,
		      const struct raw_stack *stack, int64_t nsec)
{
	struct sampler *sampler = followed->sampler;
	struct followed_thread *state = state_of(followed, thread);
	state->sampled_cpu_nsec = state->times.cpu_nsec - (state->phase_nsec - nsec);
	struct schedstat then = {state->sampled_cpu_nsec, state->times.queued_nsec, 0};
	thread_account_follow(&sampler->time, sampler_account(sampler, thread), running_in(stack),
			      &then, nsec);
}

/* A reading from after this report holds time that later reports will bring too. */
static void catch_up_with_polls(struct followed_threads *followed, const struct thread *thread,
				int64_t nsec)
{
	const struct thread_account *account = sampler_account(followed->sampler, thread);
	struct schedstat *times = &state_of(followed, thread)->times;
	if (account->cpu_read_nsec <= nsec)
		times->cpu_nsec = MAX(times->cpu_nsec, account->cpu_nsec);
}

/*
 * A long silence is time that the hypervisor stole, which the kernel charges to nobody. For an
 * ordinary user it may also be time in the kernel, where the timer goes on but gives no samples.
 */
static void add_cpu_time(struct followed_threads *followed, struct thread *thread, int64_t nsec)
{
	struct sampler *sampler = followed->sampler;
	struct followed_thread *state = state_of(followed, thread);
	bool sees_kernel = followed->settings.contents.sees_kernel;
	int64_t period_nsec = followed->settings.period_nsec, silence_nsec = 3 * period_nsec / 2;
	int64_t ran_nsec = MIN(MAX(nsec - state->phase_nsec, 0),
			       sees_kernel ? silence_nsec : LONGEST_KERNEL_RUN_NSEC);
	state->times.cpu_nsec += ran_nsec;
	catch_up_with_polls(followed, thread, nsec);
	state->phase_nsec = nsec;
	if (!sees_kernel && state->times.cpu_nsec - state->sampled_cpu_nsec > silence_nsec)
		add_stack(followed, thread, stack_build_kernel_alone(&sampler->builder, NULL),
			  nsec - period_nsec);
}

/* Accounts for the phase that ends then. The end of a run goes to the nearest sample. */
static void enter_phase(struct followed_threads *followed, struct thread *thread, enum phase next,
			int64_t nsec)
{
	struct sampler *sampler = followed->sampler;
	struct thread_account *account = sampler_account(sampler, thread);
	struct followed_thread *state = state_of(followed, thread);
	bool is_known = state->phase_nsec > followed->loss_nsec;
	struct schedstat now;
	if (!is_known && state->phase != PHASE_UNKNOWN &&
	    sampler_read_schedstat(sampler, thread, &now)) {
		/* Reports were lost, so the gap is divided as one between two polls is. */
		sampler_observe_running(sampler, thread, account->last_running, &now);
	} else if (state->phase == PHASE_ON_CPU && is_known && next != PHASE_ON_CPU) {
		add_cpu_time(followed, thread, nsec);
		thread_account_follow(&sampler->time, account, running_in(account->last_running),
				      &state->times, nsec);
	} else if (state->phase == PHASE_QUEUED) {
		state->times.queued_nsec += is_known ? MAX(nsec - state->phase_nsec, 0) : 0;
		thread_account_follow(&sampler->time, account,
				      queued_in(account->latest.activity.stack), &state->times,
				      nsec);
	} else if (state->phase != PHASE_UNKNOWN) {
		thread_account_follow(&sampler->time, account, account->last_wait, &state->times,
				      nsec);
	}
	if (!is_known) {
		catch_up_with_polls(followed, thread, nsec);
		state->sampled_cpu_nsec = state->times.cpu_nsec;
	}
	state->phase = next;
	state->phase_nsec = nsec;
}

static void take_switch(struct followed_threads *followed, struct thread *thread,
			const struct thread_report *report)
{
	enter_phase(followed, thread,
		    report->kind == REPORT_SWITCH_IN	? PHASE_ON_CPU
		    : report->kind == REPORT_PREEMPTION ? PHASE_QUEUED
							: PHASE_ASLEEP,
		    report->time_nsec);
	process_table_make_active(&followed->sampler->table, thread->process);
}

static void leave_to_polls(struct followed_threads *followed, const struct thread *thread)
{
	state_of(followed, thread)->needs_polls = true;
	set_followed(followed, thread, false);
}

static struct built_stack build_stack(struct followed_threads *followed, struct thread *thread,
				      const struct perf_sample *sample)
{
	struct sampler *sampler = followed->sampler;
	struct followed_process *process_state = process_state_of(followed, thread->process);
	/* In an exec, the registers are the old program's and the memory is the new one's. */
	if (!sample->registers.known || sample->stack[0].size == 0)
		return (struct built_stack){
			.stack = stack_build_kernel_alone(&sampler->builder, sample)};
	if (!process_state->code)
		process_state->code = reported_code_read(thread->process->pid, sample->tid);
	if (!process_state->code)
		return (struct built_stack){0};
	struct capture capture = capture_of_sample(thread, sample);
	capture.space = reported_code_space(process_state->code, sampler->table.programs.images,
					    sample->tid);
	return stack_build(&sampler->builder, &capture);
}

/* A poll can take the whole stack of a thread that lives on. This one serves if it does not. */
static void keep_cut_stack(struct followed_threads *followed, const struct thread *thread,
			   const struct raw_stack *stack)
{
	struct sampler *sampler = followed->sampler;
	struct followed_thread *state = state_of(followed, thread);
	if (state->times.cpu_nsec >= STARTUP_NSEC || thread->is_old) {
		sampler_count(sampler, STAT_PERF_STACKS_RETAKEN, 1);
		leave_to_polls(followed, thread);
		return;
	}
	sampler_count(sampler, STAT_PERF_STACKS_CUT, 1);
	state->sampled_cpu_nsec = state->times.cpu_nsec;
	thread_account_note_stack(sampler_account(sampler, thread), stack);
}

static bool has_frames_in_samples(struct followed_threads *followed, struct thread *thread)
{
	const struct runtime_set *runtimes = thread->process->program.runtimes;
	return runtimes && runtime_set_found_on_stack(runtimes) && !runtime_set_found(runtimes) &&
	       sampler_prepare(followed->sampler, thread);
}

static bool take_sample(struct followed_threads *followed, struct thread *thread,
			const struct perf_sample *sample)
{
	struct sampler *sampler = followed->sampler;
	struct followed_thread *state = state_of(followed, thread);
	if (state->phase != PHASE_ON_CPU || state->phase_nsec <= followed->loss_nsec)
		enter_phase(followed, thread, PHASE_ON_CPU, sample->time_nsec);
	bool is_young = state->times.cpu_nsec < youth_nsec(followed) && !thread->is_old;
	/* A runtime's frames are not in the sample, and the native ones must not stand for them. */
	if ((has_runtime(followed, thread->process) && !has_frames_in_samples(followed, thread)) ||
	    !(is_young || followed->settings.contents.sees_kernel)) {
		leave_to_polls(followed, thread);
		return false;
	}
	sampler_count(sampler, STAT_PERF_SAMPLES, 1);
	add_cpu_time(followed, thread, sample->time_nsec);
	struct built_stack built = build_stack(followed, thread, sample);
	if (built.walk_end == WALK_NEEDS_STACK)
		keep_cut_stack(followed, thread, built.stack);
	else
		add_stack(followed, thread, built.stack, sample->time_nsec);
	return is_young;
}

static void take_exit(struct followed_threads *followed, struct thread *thread,
		      const struct thread_report *report)
{
	struct sampler *sampler = followed->sampler;
	if (is_followed(followed, thread))
		take_switch(followed, thread, report);
	thread_account_note_exit(&sampler->time, sampler_account(sampler, thread),
				 report->time_nsec);
	state_of(followed, thread)->is_covered = false;
	process_table_make_active(&sampler->table, thread->process);
}

/* A launcher loads its runtime late, and nothing else may look at the program again for long. */
static void look_for_runtime(struct followed_threads *followed, struct thread *thread,
			     const struct mapping *code)
{
	struct followed_process *process_state = process_state_of(followed, thread->process);
	if (process_state->generates_code || code->inode || *code->name == '[')
		return;
	process_state->generates_code = true;
	program_read_mappings(thread->process);
	sampler_prepare(followed->sampler, thread);
}

bool followed_threads_take_report(struct followed_threads *followed,
				  const struct thread_report *report)
{
	struct sampler *sampler = followed->sampler;
	if (report->kind == REPORT_LOSS) {
		sampler_count(sampler, STAT_PERF_LOST, report->lost);
		followed->loss_nsec = report->time_nsec;
		forget_code(followed);
		return false;
	}
	if (report->kind == REPORT_FORK) {
		take_fork(followed, report);
		return false;
	}
	struct thread *thread = process_table_find_thread(&sampler->table, report->tid);
	if (!thread || thread->process->is_dropped)
		return false;
	/* The search for an idle thread that has run needs its CPU time to be unexplained. */
	if (thread->is_idle)
		set_followed(followed, thread, false);

	struct reported_code **code = &process_state_of(followed, thread->process)->code;
	switch (report->kind) {
	case REPORT_EXEC:
		take_exec(followed, thread->process, report->name);
		/* fall through */
	case REPORT_NAME:
		if (!thread->process->is_dropped)
			thread_name_assume(thread, &sampler->buffer, report->name);
		break;
	case REPORT_MAPPING:
		if (*code)
			reported_code_map(code, report->pid, report->mapping);
		look_for_runtime(followed, thread, &report->mapping);
		break;
	case REPORT_EXIT:
		take_exit(followed, thread, report);
		break;
	case REPORT_SAMPLE:
		return is_followed(followed, thread) &&
		       take_sample(followed, thread, report->sample);
	default:
		if (is_followed(followed, thread))
			take_switch(followed, thread, report);
	}
	return false;
}

static int64_t cpu_nsec_by_now(const struct followed_threads *followed,
			       const struct followed_thread *state)
{
	bool runs = state->phase == PHASE_ON_CPU && state->phase_nsec > followed->loss_nsec;
	return state->times.cpu_nsec + (runs ? followed->sampler->now_nsec - state->phase_nsec : 0);
}

bool followed_threads_need_no_poll(const struct followed_threads *followed,
				   const struct thread *thread)
{
	const struct followed_thread *state = state_of(followed, thread);
	if (!state->is_covered || !is_followed(followed, thread) ||
	    state->phase_nsec <= followed->loss_nsec)
		return false;
	if (state->phase == PHASE_ASLEEP)
		return !followed->sampler->config.wants_waiting_stacks &&
		       followed->sampler->now_nsec - state->phase_nsec < LONG_SLEEP_NSEC;
	return cpu_nsec_by_now(followed, state) < STARTUP_NSEC;
}

static bool has_fallen_silent(const struct followed_threads *followed,
			      const struct followed_thread *state, const struct schedstat *now)
{
	/* It has lost its events and lives on, so it has gained privileges or takes long to exit.
	 */
	if (!state->is_covered)
		return now->cpu_nsec > state->times.cpu_nsec + KERNEL_TICK_NSEC;
	/* An ordinary user hears nothing of a long system call. */
	return !followed->settings.contents.sees_kernel &&
	       cpu_nsec_by_now(followed, state) > youth_nsec(followed);
}

void followed_threads_sample(struct followed_threads *followed, struct thread *thread,
			     const struct schedstat *now)
{
	struct sampler *sampler = followed->sampler;
	const struct followed_thread *state = state_of(followed, thread);
	bool was_asleep = state->phase == PHASE_ASLEEP;
	/* If sprof was suspended within the tick, the thread may have woken much later. */
	bool is_timely = kernel_now() - sampler->now_nsec < LONGEST_CPU_LAG_NSEC;
	if (has_fallen_silent(followed, state, now)) {
		leave_to_polls(followed, thread);
	} else if (state->is_covered && is_timely &&
		   (was_asleep || state->phase == PHASE_UNKNOWN)) {
		/* Nothing reports a wake-up. */
		enter_phase(followed, thread, PHASE_QUEUED, sampler->now_nsec);
		struct thread_account *account = sampler_account(sampler, thread);
		if (was_asleep && account->latest.activity.state == STATE_RUNNING)
			thread_account_note_sleep(account);
	}
}

void followed_threads_note_detached(struct followed_threads *followed, int64_t nsec)
{
	struct thread *thread;
	for_each_thread (thread, &followed->sampler->table) {
		struct followed_thread *state = state_of(followed, thread);
		if (is_followed(followed, thread) && state->is_covered &&
		    state->phase == PHASE_QUEUED)
			enter_phase(followed, thread, PHASE_UNKNOWN, nsec);
		state->is_covered = false;
		set_followed(followed, thread, false);
	}
	forget_code(followed);
}
