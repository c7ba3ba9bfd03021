#include "target/ptrace_stop.h"

#include "base/macros.h"
#include "target/kernel.h"
#include "target/signals.h"

#include <elf.h>
#include <sys/ptrace.h>

enum { CALL_TRAP = SIGTRAP | 0x80, MOST_SIGNALS_SEEN = 4 };

/* The high byte holds an event, and the only one that is enabled is PTRACE_EVENT_STOP. */
static enum stop_kind kind_of(int status)
{
	if (status >> 8)
		return (status & 0xff) == SIGTRAP ? STOP_INTERRUPT : STOP_JOB;
	return status == CALL_TRAP ? STOP_CALL : STOP_SIGNAL;
}

void stop_read(struct stop *stop, const siginfo_t *info)
{
	*stop = (struct stop){
		.tid = info->si_pid, .kind = kind_of(info->si_status), .call.number = -1};
	if (stop->kind == STOP_SIGNAL)
		stop->signal = info->si_status;
	struct iovec set = {&stop->raw, sizeof stop->raw};
	stop->readable = kernel_ptrace(PTRACE_GETREGSET, stop->tid, NT_PRSTATUS, &set) == 0 &&
			 set.iov_len == sizeof stop->raw;
	if (!stop->readable)
		return;
	arch_decode_registers(&stop->raw, &stop->registers);
	stop->call = arch_decode_call(stop->tid, &stop->raw);
}

bool stop_write_registers(struct stop *stop)
{
	struct iovec set = {&stop->raw, sizeof stop->raw};
	return kernel_ptrace(PTRACE_SETREGSET, stop->tid, NT_PRSTATUS, &set) == 0;
}

uint64_t stop_shared_signals(const struct stop *stop)
{
	siginfo_t signals[MOST_SIGNALS_SEEN];
	struct __ptrace_peeksiginfo_args range = {.flags = PTRACE_PEEKSIGINFO_SHARED,
						  .nr = COUNT_OF(signals)};
	uint64_t mask = 0;
	for (long i = kernel_ptrace(PTRACE_PEEKSIGINFO, stop->tid, (long)&range, signals); i-- > 0;)
		mask |= signal_bit(signals[i].si_signo);
	return mask;
}
