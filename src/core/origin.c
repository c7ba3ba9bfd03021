#include "core/origin.h"

#include "target/arch.h"

#include <inttypes.h>

static bool is_fault(const siginfo_t *info)
{
	int signal = info->si_signo;
	/* One that was sent has its sender there, and SI_KERNEL comes with no address. */
	return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE) &&
	       info->si_code > 0 && info->si_code != SI_KERNEL;
}

/* A debugger sees a signal before the process does, which may yet have handled it. */
struct core_origin core_origin_of(const struct core_file *core)
{
	const struct core_notes *notes = &core->notes;
	if (notes->is_from_debugger || !core_signal_name(notes->signal))
		return (struct core_origin){0};
	bool has_address =
		notes->signal_info.si_signo == notes->signal && is_fault(&notes->signal_info);
	return (struct core_origin){
		.signal = notes->signal,
		.tid = notes->threads.items[0].tid,
		.has_fault_address = has_address,
		.fault_address = has_address ? (uintptr_t)notes->signal_info.si_addr : 0,
	};
}

static size_t count_omitted_stacks(const struct core_file *core)
{
	size_t count = 0;
	array_for_each (thread, &core->notes.threads) {
		struct registers registers;
		arch_decode_registers(&thread->registers, &registers);
		const struct core_segment *stack =
			segments_find(&core->segments, registers.values[REGISTER_SP]);
		/* After an overflow it points at a guard page, or between mappings. */
		count += stack ? stack->flags & PF_W && stack->dumped_size == 0
			       : core->notes.is_from_debugger && core->notes.signal != SIGSEGV;
	}
	return count;
}

void core_report_state(const struct core_file *core, struct diagnostics *diagnostics)
{
	const struct core_notes *notes = &core->notes;
	uint64_t size = core->file.size, whole = core->whole_size;
	if (size < whole)
		diagnostics_notice(
			diagnostics, "core_cut",
			"the core is cut short: %" PRIu64 " of its %" PRIu64 " bytes (%.1f%%) "
			"are missing, so stacks may end early, and Python frames, tasks%s be "
			"lacking; make or copy it again, with enough space and ulimit -c",
			whole - size, whole, 100.0 * (double)(whole - size) / (double)whole,
			notes->damaged ? " and whole threads" : " and locks");
	else if (notes->damaged)
		diagnostics_notice(
			diagnostics, "core_damaged",
			"the core is damaged: %zu of its threads, notes or segments were "
			"passed over; make or copy it again",
			notes->damaged);
	size_t omitted = count_omitted_stacks(core);
	if (omitted > 0)
		diagnostics_notice(
			diagnostics, "core_without_stacks",
			"the stacks of %zu of the threads were left out of the core; make it "
			"again with 0x33 in /proc/PID/coredump_filter, and no MADV_DONTDUMP",
			omitted);
	if (notes->outer_pid)
		diagnostics_notice(
			diagnostics, "core_own_ids",
			"ids are those of the process's own pid namespace; where the core "
			"was made, process %d is %d",
			core->pid, notes->outer_pid);
	/* SIGTRAP is the debugger's own breakpoint. */
	if (notes->is_from_debugger && core_signal_name(notes->signal) && notes->signal != SIGTRAP)
		diagnostics_notice(diagnostics, "core_pending_signal",
				   "a debugger wrote this core as thread %d was about to take %s",
				   notes->threads.items[0].tid, core_signal_name(notes->signal));
}
