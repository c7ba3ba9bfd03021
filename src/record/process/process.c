#include "record/process/process.h"

#include "target/process_stat.h"
#include "target/procfs.h"

#include <errno.h>
#include <string.h>

bool thread_read_schedstat(struct thread *thread, struct schedstat *schedstat)
{
	bool was_read = thread_files_read_schedstat(&thread->files, schedstat);
	thread->is_gone |= !was_read && !procfs_is_shortage(errno);
	return was_read && !thread->is_gone;
}

static enum thread_state note_state(struct thread *thread, enum thread_state state)
{
	thread->is_gone |= state == THREAD_GONE;
	return state;
}

enum thread_state thread_read_call(struct thread *thread, struct blocked_call *call)
{
	return note_state(thread, thread_files_read_call(&thread->files, call));
}

enum thread_state thread_read_state(struct thread *thread)
{
	return note_state(thread, thread_files_read_state(&thread->files));
}

struct thread *process_any_thread(const struct process *process)
{
	array_for_each (thread, &process->active)
		if (!(*thread)->is_gone)
			return *thread;
	return process->idle.count > 0 ? process->idle.items[0] : NULL;
}

void process_make_idle(struct process *process, size_t active_index)
{
	struct thread *thread = process->active.items[active_index];
	array_swap_remove(&process->active, active_index);
	array_push(&process->idle, thread);
	thread->is_idle = true;
	thread_files_make_idle(&thread->files);
}

void process_make_active(struct process *process, size_t idle_index)
{
	struct thread **item = &process->idle.items[idle_index], *thread = *item;
	memmove(item, item + 1, (--process->idle.count - idle_index) * sizeof *item);
	array_push(&process->active, thread);
	thread->is_idle = false;
}

int64_t process_read_cpu_nsec(const struct process *process)
{
	return process->has_cpu_clock ? kernel_clock_nsec(process->cpu_clock) : -1;
}

/* Without /proc, a zombie can be told from a live process only if it is sprof's child. */
static bool has_ended_unseen(pid_t pid)
{
	siginfo_t info = {0};
	kernel_waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT);
	return (info.si_pid && info.si_code != CLD_TRAPPED) ||
	       (kernel_getpgid(pid) < 0 && errno == ESRCH);
}

enum process_life process_read_life(pid_t pid)
{
	struct process_stat stat;
	if (process_stat_read(pid, &stat))
		return stat.has_ended ? LIFE_ENDED : LIFE_ALIVE;
	if (procfs_is_shortage(errno))
		return LIFE_ALIVE;
	return has_ended_unseen(pid) ? LIFE_ENDED : LIFE_HIDDEN;
}
