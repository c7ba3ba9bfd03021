/* Stops of the scripted threads, as ptrace(2) describes them. */
#include "scripted_state.h"

#include "base/clock.h"
#include "base/macros.h"
#include "target/arch.h"

#include <check.h>
#include <errno.h>
#include <sys/ptrace.h>

/* Other threads, such as the reaper, are told nothing, so that the real clock decides nothing. */
static _Thread_local bool is_tracer;

static bool is_stopped(const struct thread_model *thread)
{
	return thread->life < ZOMBIE && thread->stop_nsec && thread->stop_nsec <= scripted.now_nsec;
}

static long refuse(int number)
{
	errno = number;
	return -1;
}

/* A stop makes a wait fail with EINTR, unless the tracer changes the result. */
static void get_registers(struct thread_model *thread, struct user_regs_struct *raw)
{
	thread->public.got_eintr = thread->life == WAITING;
	uint64_t result = thread->life == WAITING ? (uint64_t)-EINTR : 0, pc = scripted_pc(thread);
#if defined(__x86_64__)
	*raw = (struct user_regs_struct){.rip = pc, .rcx = pc, .rsp = STACK_POINTER, .rax = result};
	raw->orig_rax = thread->life == WAITING ? (uint64_t)thread->call : UINT64_MAX;
#else
	*raw = (struct user_regs_struct){.pc = pc, .sp = STACK_POINTER, .regs = {result}};
#endif
}

static void set_registers(struct thread_model *thread, const struct user_regs_struct *raw)
{
	thread->public.got_eintr = arch_decode_call(thread->public.tid, raw).result == -EINTR;
}

static long seize(struct thread_model *thread)
{
	is_tracer = true;
	if (!thread)
		return refuse(ESRCH);
	if (thread->life == ZOMBIE || thread->public.attached)
		return refuse(EPERM);
	thread->public.attached = true;
	return 0;
}

static long interrupt(struct thread_model *thread)
{
	if (!thread || !thread->public.attached)
		return refuse(ESRCH);
	if (!thread->stop_nsec)
		thread->stop_nsec = scripted.now_nsec + thread->public.stop_delay_nsec;
	thread->public.stop_delay_nsec = 0;
	return 0;
}

static void detach(struct thread_model *thread, int signal)
{
	thread->public.attached = false;
	thread->public.pending_signal = 0;
	if (signal)
		thread->public.delivered_signal = signal;
	thread->public.stops++;
	thread->stop_nsec = 0;
	thread->timeslices++;
}

long kernel_ptrace(int request, pid_t tid, long address, void *data)
{
	(void)address;
	if (request == PTRACE_SEIZE)
		return seize(scripted_call("seize", tid));
	if (request == PTRACE_INTERRUPT)
		return interrupt(scripted_call("interrupt", tid));
	if (request == PTRACE_PEEKSIGINFO)
		return 0;

	struct thread_model *thread =
		scripted_call(request == PTRACE_DETACH ? "detach" : "registers", tid);
	if (!thread || !is_stopped(thread))
		return refuse(ESRCH);
	if (request == PTRACE_GETREGSET)
		get_registers(thread, ((struct iovec *)data)->iov_base);
	else if (request == PTRACE_SETREGSET)
		set_registers(thread, ((struct iovec *)data)->iov_base);
	else if (request == PTRACE_DETACH)
		detach(thread, (int)(long)data);
	else
		ck_abort_msg("ptrace request %d is not scripted", request);
	return 0;
}

static void report(struct thread_model *thread, siginfo_t *info, int options)
{
	if (is_stopped(thread)) {
		int signal = thread->public.pending_signal;
		info->si_pid = thread->public.tid;
		info->si_code = CLD_TRAPPED;
		info->si_status = signal ? signal : PTRACE_EVENT_STOP << 8 | SIGTRAP;
	} else if (thread->life == ZOMBIE && options & WEXITED) {
		info->si_pid = thread->public.tid;
		info->si_code = CLD_EXITED;
		thread->public.attached = options & WNOWAIT;
		if (!thread->public.attached)
			thread_exit(&thread->public);
	}
}

bool kernel_ended_child_usage(pid_t pid, struct rusage *usage)
{
	(void)pid, (void)usage;
	return false;
}

int kernel_waitid(idtype_t kind, pid_t id, siginfo_t *info, int options)
{
	info->si_pid = 0;
	if (!is_tracer)
		return 0;
	/* The tracer spins on this call, so it has to take time. */
	kernel_sleep_until(scripted.now_nsec + NSEC_PER_USEC);
	bool any = false;
	for (size_t i = 0; i < scripted.thread_count && !info->si_pid; i++) {
		struct thread_model *thread = &scripted.threads[i];
		if (thread->life != REAPED && thread->public.attached &&
		    (kind == P_ALL || thread->public.tid == id)) {
			any = true;
			report(thread, info, options);
		}
	}
	return any ? 0 : (int)refuse(ECHILD);
}

void kernel_wait_for_sigchld(int64_t timeout_nsec)
{
	int64_t until_nsec = scripted.now_nsec + timeout_nsec;
	for (size_t i = 0; i < scripted.thread_count; i++) {
		const struct thread_model *thread = &scripted.threads[i];
		if (thread->life != REAPED && thread->stop_nsec)
			until_nsec = MIN(until_nsec, thread->stop_nsec);
	}
	kernel_sleep_until(until_nsec);
}
