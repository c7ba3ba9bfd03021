#include "target/repair.h"

#include "base/macros.h"
#include "target/kernel.h"
#include "target/old_headers.h"
#include "target/signals.h"
#include "target/syscalls.h"
#include "target/transfers.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
	MOST_ATTEMPTS = 8,
	/* Several times what a stop takes, so that following costs a fraction of the calls' time.
	 */
	STOP_COST_NSEC = 100000,
	MOST_CREDIT_NSEC = 100 * STOP_COST_NSEC,
};

static bool is_restart(int64_t result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

/* The BPF verifier answers a pending signal with EAGAIN (do_check). */
static bool has_failed(const struct system_call *call)
{
	return call->result == -EINTR || (call->number == SYS_bpf && call->result == -EAGAIN);
}

/* A call that resumes by itself gives EINTR only after a handler has run. */
static bool may_be_cut(pid_t tid, const struct system_call *call)
{
	if (call->number < 0)
		return false;
	return has_failed(call) ? !syscall_resumes_unseen(call->number) &&
					  !syscall_must_run_detached(call->number)
				: transfer_is_short(tid, call);
}

static enum remedy remedy_for(pid_t tid, const struct system_call *call)
{
	if (!has_failed(call))
		return transfer_remedy(tid, call);
	if (call->number == SYS_bpf && call->result == -EAGAIN)
		return call->arguments[0] == BPF_PROG_LOAD ? REMEDY_REPEAT : REMEDY_NONE;
	/* Its descriptor is closed all the same, and may be another file's by now. */
	return call->number == SYS_close ? REMEDY_UNKNOWN : REMEDY_REPEAT;
}

/* Whether the stop is for something that would have ended the call without sprof. */
static bool interrupts_anyway(const struct stop *stop)
{
	return stop->kind == STOP_JOB ||
	       (stop->kind == STOP_SIGNAL &&
		!(signal_state_read(stop->tid).ignored & signal_bit(stop->signal)));
}

static uint64_t return_address(const struct repair *repair)
{
	return repair->registers.values[REGISTER_PC];
}

static void restore_call(const struct repair *repair, struct stop *stop)
{
	arch_return_from_call(&stop->raw, &repair->call, return_address(repair));
	stop_write_registers(stop);
}

static struct repair_step detach(const struct stop *stop, enum repair_outcome outcome)
{
	return (struct repair_step){ACTION_DETACH, stop->signal, outcome};
}

static struct repair_step follow(struct repair *repair, enum repair_phase phase,
				 const struct stop *stop)
{
	repair->phase = phase;
	return (struct repair_step){ACTION_FOLLOW, stop->signal, OUTCOME_NONE};
}

static enum repair_outcome harm_to(const struct system_call *call)
{
	return call->result > 0 ? OUTCOME_LEFT_SHORT : OUTCOME_LEFT_FAILED;
}

static struct repair_step leave_cut(const struct repair *repair, struct stop *stop)
{
	restore_call(repair, stop);
	return detach(stop, harm_to(&repair->call));
}

/* The scratch lies where a signal's frame would, so the program keeps nothing there. */
static struct repair_step make_again(struct repair *repair, struct stop *stop, enum remedy remedy)
{
	struct system_call next = repair->call;
	uint64_t scratch_end = repair->registers.values[REGISTER_SP] - arch_red_zone;
	bool is_endless = ++repair->attempts > MOST_ATTEMPTS;
	if (remedy == REMEDY_UNKNOWN ||
	    (remedy == REMEDY_REMAINDER &&
	     (is_endless || repair->is_given_up ||
	      !transfer_plan_remainder(stop->tid, &repair->call, scratch_end, &next))))
		return leave_cut(repair, stop);

	arch_rewind_call(&stop->raw, &next, return_address(repair));
	stop_write_registers(stop);
	if (is_endless || repair->is_given_up)
		return detach(stop, is_endless ? OUTCOME_ENDLESS : OUTCOME_NONE);
	if (!repair->cut_result)
		repair->cut_result = repair->call.result;
	repair->cut_number = next.number;
	repair->is_remainder = remedy == REMEDY_REMAINDER;
	repair->remainder_size = next.result;
	repair->is_interrupted = false;
	return follow(repair, PHASE_REWOUND, stop);
}

static void begin_call(struct repair *repair, const struct stop *stop)
{
	*repair = (struct repair){
		.registers = stop->registers,
		.call = stop->call,
		.entered_nsec = kernel_now(),
		.is_given_up = repair->is_given_up,
		.cut_number = repair->cut_number,
		.credit_nsec = repair->credit_nsec,
	};
}

/* A thread that sleeps is not stopped again, so a wait needs no following. */
static struct repair_step restart_wait(const struct repair *repair, struct stop *stop)
{
	bool restarted = arch_restart_wait(stop->tid, &stop->raw, &repair->call) &&
			 stop_write_registers(stop);
	return detach(stop, restarted ? OUTCOME_RESTARTED : OUTCOME_NONE);
}

/* A long call that starts afresh after each stop would never end. */
static bool restarts_from_scratch(const struct stop *stop)
{
	long number = stop->call.number;
	return number >= 0 && is_restart(stop->call.result) && stop->kind == STOP_INTERRUPT &&
	       !syscall_may_sleep(number) && !syscall_must_run_detached(number);
}

static struct repair_step examine(struct repair *repair, struct stop *stop, bool is_leaving)
{
	if (restarts_from_scratch(stop) && !is_leaving)
		return follow(repair, PHASE_BETWEEN_CALLS, stop);
	if (!may_be_cut(stop->tid, &stop->call) || interrupts_anyway(stop))
		return detach(stop, OUTCOME_NONE);
	begin_call(repair, stop);
	enum recovery recovery = arch_recover_argument(stop->tid, &stop->raw, &repair->call);
	if (recovery != ARGUMENT_KNOWN)
		return detach(stop,
			      recovery == ARGUMENT_HIDDEN ? harm_to(&repair->call) : OUTCOME_NONE);
	if (has_failed(&repair->call) && syscall_may_sleep(repair->call.number))
		return restart_wait(repair, stop);
	enum remedy remedy = remedy_for(stop->tid, &repair->call);
	return remedy == REMEDY_NONE ? detach(stop, OUTCOME_NONE)
				     : make_again(repair, stop, remedy);
}

static struct repair_step await_entry(struct repair *repair, struct stop *stop)
{
	if (stop->kind == STOP_CALL)
		return follow(repair, PHASE_IN_CALL, stop);
	if (!interrupts_anyway(stop))
		return follow(repair, PHASE_REWOUND, stop);
	restore_call(repair, stop);
	return detach(stop, OUTCOME_NONE);
}

/* Whether the call has ended early only because sprof is attached. */
static bool was_disturbed(const struct repair *repair, pid_t tid)
{
	struct signal_state signals = signal_state_read(tid);
	return !(signals.pending & ~signals.ignored) &&
	       (signals.pending || repair->is_interrupted || repair->is_given_up);
}

static enum repair_outcome outcome_of(const struct repair *repair)
{
	if (repair->cut_result < 0 || (repair->is_remainder && repair->remainder_size == 0))
		return OUTCOME_RESTARTED;
	bool has_grown = repair->cut_result > 0 && repair->call.result > repair->cut_result;
	return has_grown ? OUTCOME_COMPLETED : OUTCOME_NONE;
}

static struct repair_step end_call(struct repair *repair, struct stop *stop, bool is_leaving)
{
	if (repair->is_remainder)
		restore_call(repair, stop);
	if (repair->call.number == repair->cut_number && repair->call.result > 0 &&
	    repair->call.number != SYS_io_uring_enter)
		repair->credit_nsec = MIN(repair->credit_nsec + kernel_now() - repair->entered_nsec,
					  MOST_CREDIT_NSEC);
	bool stays = repair->extra_signal || (repair->credit_nsec > 0 && !is_leaving);
	repair->phase = PHASE_BETWEEN_CALLS;
	return (struct repair_step){stays ? ACTION_FOLLOW : ACTION_DETACH, 0, outcome_of(repair)};
}

/*
 * Returns whether more may be tried. An interrupted recvmmsg leaves its error in the socket for
 * the next call, so a remainder that was interrupted is tried again even with no signal pending.
 */
static bool add_remainder(struct repair *repair, const struct stop *stop)
{
	int64_t result = stop->call.result;
	if (result <= 0) {
		repair->extra_signal = transfer_extra_signal(stop->tid, &repair->call, result);
		return result == -EINTR || is_restart(result);
	}
	repair->call.result += result;
	repair->attempts = 0;
	return transfer_is_short(stop->tid, &repair->call) &&
	       (result == repair->remainder_size || was_disturbed(repair, stop->tid));
}

static struct repair_step exit_call(struct repair *repair, struct stop *stop, bool is_leaving)
{
	bool is_cut;
	if (repair->is_remainder) {
		is_cut = add_remainder(repair, stop);
	} else {
		repair->call.result = stop->call.result;
		is_cut = may_be_cut(stop->tid, &repair->call) && was_disturbed(repair, stop->tid);
	}
	enum remedy remedy = is_cut ? remedy_for(stop->tid, &repair->call) : REMEDY_NONE;
	return remedy == REMEDY_NONE ? end_call(repair, stop, is_leaving)
				     : make_again(repair, stop, remedy);
}

/*
 * A detach sets the pending-signal flag too (__ptrace_unlink), so here it would cut the call that
 * is starting. A call that may sleep for long is cut on purpose instead, and then restarted.
 */
static struct repair_step enter_call(struct repair *repair, const struct stop *stop)
{
	long number = stop->call.number;
	if (syscall_must_run_detached(number) || syscall_resumes_unseen(number))
		return detach(stop, OUTCOME_NONE);
	if (number < 0 ||
	    (syscall_may_sleep(number) && !transfer_is_busy(stop->tid, &stop->call))) {
		repair->phase = PHASE_NOT_FOLLOWED;
		return (struct repair_step){ACTION_INTERRUPT, 0, OUTCOME_NONE};
	}
	begin_call(repair, stop);
	repair->is_interrupted = stop->is_asked;
	return follow(repair, PHASE_IN_CALL, stop);
}

static struct repair_step pass_between_calls(struct repair *repair, struct stop *stop,
					     bool is_leaving)
{
	if (stop->kind == STOP_CALL)
		return enter_call(repair, stop);
	if (stop->signal && stop->signal == repair->extra_signal)
		stop->signal = repair->extra_signal = 0;
	/* An interrupt comes before a signal that is pending. */
	bool awaits_signal = repair->extra_signal && signal_state_read(stop->tid).pending &
							     signal_bit(repair->extra_signal);
	if (stop->kind == STOP_JOB || (!awaits_signal && (repair->credit_nsec <= 0 || is_leaving)))
		return detach(stop, OUTCOME_NONE);
	return follow(repair, PHASE_BETWEEN_CALLS, stop);
}

/* An exec by another thread puts that thread in the place of a leader that was followed. */
static bool is_another_thread(const struct repair *repair, const struct stop *stop)
{
	return repair_is_in_call(repair) &&
	       (stop->registers.values[REGISTER_SP] != repair->registers.values[REGISTER_SP] ||
		(repair->phase == PHASE_IN_CALL && stop->kind != STOP_CALL));
}

struct repair_step repair_advance(struct repair *repair, struct stop *stop, bool is_leaving)
{
	if (!stop->readable || is_another_thread(repair, stop))
		return detach(stop, OUTCOME_NONE);
	repair->credit_nsec -= STOP_COST_NSEC;
	switch (repair->phase) {
	case PHASE_NOT_FOLLOWED:
		return examine(repair, stop, is_leaving);
	case PHASE_REWOUND:
		return await_entry(repair, stop);
	case PHASE_IN_CALL:
		return exit_call(repair, stop, is_leaving);
	case PHASE_BETWEEN_CALLS:
		break;
	}
	return pass_between_calls(repair, stop, is_leaving);
}

void repair_give_up(struct repair *repair)
{
	repair->is_given_up = true;
}

bool repair_is_in_call(const struct repair *repair)
{
	return repair->phase == PHASE_REWOUND || repair->phase == PHASE_IN_CALL;
}

/* Any other thread may be about to enter a call, or have one that a stop has just cut. */
bool repair_needs_tracer(const struct repair *repair)
{
	return repair->phase != PHASE_IN_CALL || repair->is_remainder || repair->is_interrupted;
}
