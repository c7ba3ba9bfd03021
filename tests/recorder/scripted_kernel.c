#include "scripted_kernel.h"

#include "scripted_state.h"

#include "base/clock.h"
#include "base/macros.h"

#include <check.h>
#include <poll.h>
#include <string.h>

enum { MOST_STEPS = 32, POLL_DELAY_NSEC = 50000 };

#define BOOT_NSEC (1000 * NSEC_PER_SEC)

struct script_step {
	int64_t nsec;
	const char *call; /* NULL for a step that waits for its time alone */
	const struct scripted_thread *thread;
	function *action; /* NULL once it has run */
};

struct kernel_state scripted = {.now_nsec = BOOT_NSEC, .command = "first"};
static struct script_step steps[MOST_STEPS];
static size_t step_count;
static unsigned sleeps;

static struct thread_model *model_of(struct scripted_thread *thread)
{
	return CONTAINER_OF(thread, struct thread_model, public);
}

struct thread_model *scripted_find(pid_t tid)
{
	for (size_t i = 0; i < scripted.thread_count; i++)
		if (scripted.threads[i].public.tid == tid && scripted.threads[i].life != REAPED)
			return &scripted.threads[i];
	return NULL;
}

struct scripted_thread *thread_start(const char *name, function *where)
{
	ck_assert_uint_lt(scripted.thread_count, MOST_SCRIPTED_THREADS);
	pid_t tid = SCRIPTED_PID + (pid_t)scripted.thread_count;
	struct thread_model *thread = &scripted.threads[scripted.thread_count++];
	scripted_tell_watch(&scripted.threads[0], PERF_RECORD_FORK);
	*thread = (struct thread_model){.public.tid = tid, .name = name};
	thread_run(&thread->public, where);
	return &thread->public;
}

void thread_run(struct scripted_thread *thread, function *where)
{
	struct thread_model *model = model_of(thread);
	model->life = RUNNING;
	model->where = where;
	model->is_queued = false;
	model->timeslices++;
	scripted_tell_watch(model, PERF_RECORD_SWITCH);
}

void thread_move(struct scripted_thread *thread, function *where)
{
	model_of(thread)->where = where;
}

void thread_queue(struct scripted_thread *thread, function *where)
{
	struct thread_model *model = model_of(thread);
	if (model->life == RUNNING)
		scripted_tell_watch(model, PERF_RECORD_SWITCH);
	model->life = RUNNING;
	model->where = where;
	model->is_queued = true;
}

void thread_switch_every(struct scripted_thread *thread, int64_t nsec)
{
	model_of(thread)->switch_nsec = nsec;
}

void thread_wait(struct scripted_thread *thread, function *where, long call)
{
	struct thread_model *model = model_of(thread);
	model->timeslices += model->life == WAITING;
	model->life = WAITING;
	model->where = where;
	model->call = call;
	scripted_tell_watch(model, PERF_RECORD_SWITCH);
}

void thread_exit(struct scripted_thread *thread)
{
	model_of(thread)->life = thread->attached || thread->tid == SCRIPTED_PID ? ZOMBIE : REAPED;
	scripted_tell_watch(model_of(thread), PERF_RECORD_EXIT);
}

void thread_exec(struct scripted_thread *thread, const char *command, function *where)
{
	for (size_t i = 0; i < scripted.thread_count; i++)
		if (&scripted.threads[i].public != thread)
			scripted.threads[i].life = REAPED;
	thread->tid = SCRIPTED_PID;
	model_of(thread)->name = scripted.command = command;
	scripted.execs++;
	scripted_tell_watch(model_of(thread), PERF_RECORD_COMM);
	thread_run(thread, where);
}

void move_cookie(void)
{
	scripted.cookie_moves++;
}

void fail_opens(int number)
{
	scripted.open_failure = number;
}

void script_before(int64_t nsec, const char *call, const struct scripted_thread *thread,
		   function *action)
{
	ck_assert_uint_lt(step_count, MOST_STEPS);
	steps[step_count++] = (struct script_step){BOOT_NSEC + nsec, call, thread, action};
}

void script_at(int64_t nsec, function *action)
{
	script_before(nsec, NULL, NULL, action);
}

void script_check_done(void)
{
	for (size_t i = 0; i < step_count; i++)
		ck_assert_msg(!steps[i].action, "step %zu of the script never ran", i);
}

static void run_step(struct script_step *step)
{
	function *action = step->action;
	step->action = NULL;
	action();
}

struct thread_model *scripted_call(const char *call, pid_t tid)
{
	for (struct script_step *step = steps; step < steps + step_count; step++)
		if (step->action && step->call && step->nsec <= scripted.now_nsec &&
		    step->thread->tid == tid && strcmp(step->call, call) == 0)
			run_step(step);
	return scripted_find(tid);
}

static struct script_step *next_timed_step(int64_t until_nsec)
{
	struct script_step *next = NULL;
	for (struct script_step *step = steps; step < steps + step_count; step++)
		if (step->action && !step->call && step->nsec <= until_nsec &&
		    (!next || step->nsec < next->nsec))
			next = step;
	return next;
}

static void run_threads_until(int64_t nsec)
{
	int64_t elapsed_nsec = MAX(nsec - scripted.now_nsec, 0);
	scripted.now_nsec += elapsed_nsec;
	for (size_t i = 0; i < scripted.thread_count; i++) {
		struct thread_model *thread = &scripted.threads[i];
		if (thread->life != RUNNING || thread->is_queued)
			continue;
		int64_t every = thread->switch_nsec;
		int64_t switches = every ? (thread->cpu_nsec % every + elapsed_nsec) / every : 0;
		thread->cpu_nsec += elapsed_nsec;
		thread->timeslices += switches;
		scripted_take_perf_samples(thread, elapsed_nsec, switches);
		if (switches > 0)
			scripted_tell_watch(thread, PERF_RECORD_SWITCH);
	}
}

static void pass_time_until(int64_t nsec)
{
	for (struct script_step *step; (step = next_timed_step(nsec)); run_step(step))
		run_threads_until(step->nsec);
	run_threads_until(nsec);
}

void kernel_sleep_until(int64_t nsec)
{
	sleeps++;
	pass_time_until(nsec);
}

int kernel_poll_until(struct pollfd *watched, size_t count, int64_t nsec)
{
	sleeps++;
	for (;; pass_time_until(MIN(scripted.now_nsec + POLL_DELAY_NSEC, nsec))) {
		int ready = 0;
		for (size_t i = 0; i < count; i++)
			ready += scripted_has_news(watched[i].fd);
		if (ready > 0 || scripted.now_nsec >= nsec)
			return ready;
	}
}

unsigned recorder_sleeps(void)
{
	return sleeps;
}

/* The scripted threads are on CPU 0. */
int kernel_getcpu(void)
{
	return 1;
}

bool kernel_process_clock(pid_t pid, clockid_t *clock)
{
	*clock = -pid;
	return pid == SCRIPTED_PID;
}

/* The recorder spins through a wait of a few microseconds. */
static void pass_time_if_spinning(void)
{
	enum { SPINNING_READS = 10000 };
	static _Thread_local int64_t read_nsec, reads;
	reads = read_nsec == scripted.now_nsec ? reads + 1 : 0;
	read_nsec = scripted.now_nsec;
	if (reads == SPINNING_READS)
		pass_time_until(scripted.now_nsec + NSEC_PER_USEC);
}

int64_t kernel_clock_nsec(clockid_t clock)
{
	pass_time_if_spinning();
	if (clock != -SCRIPTED_PID)
		return scripted.now_nsec;
	int64_t cpu_nsec = 0;
	for (size_t i = 0; i < scripted.thread_count; i++)
		cpu_nsec += scripted.threads[i].cpu_nsec;
	return cpu_nsec;
}

static int64_t timer_cost_nsec = 1000;

void set_timer_cost(int64_t nsec)
{
	timer_cost_nsec = nsec;
}

int64_t kernel_timer_cost_nsec(void)
{
	return timer_cost_nsec;
}

struct random kernel_random(void)
{
	static uint64_t seed;
	return (struct random){++seed};
}
