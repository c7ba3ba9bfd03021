/* A thread that changes between two of the recorder's reads. */
#include "recorded.h"

#include "target/kernel.h"

#include <signal.h>

enum { RACE_SLOT = 30 };

static struct scripted_thread *leader, *worker;

/* The leader waits and the worker runs, unless a test changes that. */
static void start_threads(void)
{
	leader = thread_start("leader", compute);
	worker = thread_start("worker", compute);
	thread_wait(leader, await, SYS_epoll_pwait);
}

static void check_leader_undisturbed(void)
{
	ck_assert_uint_eq(SAMPLES(.thread = "leader"), SLOTS);
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .leaf = "await", .state = "waiting",
				  .syscall = "epoll_pwait"),
			  SLOTS);
	ck_assert_uint_eq(leader->stops, 0);
	ck_assert(!worker->attached);
}

static void worker_exits(void)
{
	thread_exit(worker);
}

static void worker_renders(void)
{
	thread_run(worker, render);
}

static void worker_waits(void)
{
	thread_wait(worker, await, SYS_epoll_pwait);
}

static void worker_execs(void)
{
	thread_exec(worker, "second", render);
}

static void leader_execs(void)
{
	thread_exec(leader, "second", render);
}

START_TEST(only_a_running_thread_is_stopped)
{
	start_threads();
	ck_assert(record().stopped);
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute", .state = "running"),
			  SLOTS);
	ck_assert_uint_eq(worker->stops, SLOTS);
	ck_assert_uint_eq(recorded_stat(STAT_STOPS), SLOTS);
}
END_TEST

/* The calls of one sample of a running thread, in order. */
static const struct {
	const char *call;
	unsigned unseen; /* 1 if the thread was by then known to have run in this slot */
} running_calls[] = {
	{"schedstat", 0}, {"syscall", 0}, {"seize", 1},	 {"interrupt", 1},
	{"registers", 1}, {"stack", 1},	  {"detach", 1}, {"cookie", 1},
};

START_TEST(a_running_thread_ends_at_any_call)
{
	start_threads();
	script_before(SLOT(RACE_SLOT), running_calls[_i].call, worker, worker_exits);
	record();
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), RACE_SLOT + running_calls[_i].unseen);
	ck_assert_uint_eq(recorded_stat(STAT_SAMPLES_UNSEEN), running_calls[_i].unseen);
}
END_TEST

/* The calls that read a thread which has begun to wait, after the first look at its schedstat. */
static const char *const waiting_calls[] = {"syscall", "stack"};

START_TEST(a_waiting_thread_ends_while_it_is_read)
{
	start_threads();
	script_at(SLOT(RACE_SLOT), worker_waits);
	script_before(SLOT(RACE_SLOT), waiting_calls[_i], worker, worker_exits);
	record();
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), RACE_SLOT);
}
END_TEST

START_TEST(a_thread_that_wakes_while_it_is_read_is_read_again)
{
	start_threads();
	script_at(SLOT(RACE_SLOT), worker_waits);
	script_before(SLOT(RACE_SLOT), waiting_calls[_i], worker, worker_renders);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render", .state = "running"),
			  SLOTS - RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), SLOTS);
}
END_TEST

START_TEST(a_thread_that_begins_to_wait_before_its_stop_gets_no_eintr)
{
	start_threads();
	script_before(SLOT(RACE_SLOT), "seize", worker, worker_waits);
	record();
	ck_assert_uint_eq(worker->stops, RACE_SLOT + 1);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "await"), SLOTS - RACE_SLOT);
#if defined(__x86_64__) /* aarch64 does not tell a tracer which call it was */
	ck_assert(!worker->got_eintr);
	ck_assert_uint_eq(recorded_stat(STAT_CALLS_RESTARTED), 1);
#endif
}
END_TEST

/* The new program's code is at another address, so a stale mapping would give no name. */
START_TEST(an_exec_at_any_call_mixes_no_programs)
{
	leader = thread_start("leader", compute);
	script_before(SLOT(RACE_SLOT), running_calls[_i].call, leader, leader_execs);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.leaf = "render"), SLOTS - RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "second"), SLOTS);
	ck_assert_str_eq(recorded_command(), "second");
	ck_assert(!leader->attached);
}
END_TEST

static void leader_execs_with_another_stack(void)
{
	thread_exec(leader, "between", compute);
	move_cookie();
}

static void exec_before_the_next_cookie(void)
{
	script_before(0, "cookie", leader, leader_execs_with_another_stack);
}

START_TEST(an_exec_during_the_look_at_another_hides_no_later_one)
{
	leader = thread_start("leader", compute);
	script_at(SLOT(RACE_SLOT), leader_execs_with_another_stack);
	script_before(SLOT(RACE_SLOT), "auxv", leader, exec_before_the_next_cookie);
	script_at(SLOT(RACE_SLOT + 5), leader_execs);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "render"), SLOTS - RACE_SLOT - 5);
	ck_assert_str_eq(recorded_command(), "second");
}
END_TEST

/* Up to the interrupt: once it has stopped, a thread cannot call exec. */
enum { CALLS_BEFORE_A_STOP = 4 };

START_TEST(a_worker_that_calls_exec_goes_on_as_the_leader)
{
	start_threads();
	script_before(SLOT(RACE_SLOT), running_calls[_i].call, worker, worker_execs);
	ck_assert(record().stopped);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), RACE_SLOT);
	ck_assert_uint_ge(SAMPLES(.tid = SCRIPTED_PID, .leaf = "render"), SLOTS - RACE_SLOT - 1);
	ck_assert_uint_eq(SAMPLES(.tid = SCRIPTED_PID, .leaf = "render") + SAMPLES(.leaf = "await"),
			  SLOTS);
	ck_assert_str_eq(recorded_command(), "second");
	ck_assert(!worker->attached);
}
END_TEST

static void worker_is_slow_to_stop(void)
{
	worker->stop_delay_nsec = SLOT(10);
}

START_TEST(a_late_stop_loses_no_time_and_holds_nobody_up)
{
	start_threads();
	script_at(SLOT(RACE_SLOT), worker_is_slow_to_stop);
	record();
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), SLOTS);
	ck_assert_uint_le(worker->stops, SLOTS - 9);
	ck_assert_uint_eq(recorded_stat(STAT_TICKS), SLOTS);
}
END_TEST

START_TEST(a_stop_that_is_pending_at_the_end_is_released)
{
	start_threads();
	script_at(SLOT(SLOTS - 2), worker_is_slow_to_stop);
	record();
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), SLOTS);
}
END_TEST

START_TEST(a_thread_that_ends_while_its_stop_is_pending_is_reaped)
{
	start_threads();
	script_at(SLOT(RACE_SLOT), worker_is_slow_to_stop);
	script_at(SLOT(RACE_SLOT + 5), worker_exits);
	record();
	check_leader_undisturbed();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), RACE_SLOT);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "[between samples]"), 5);
}
END_TEST

static void worker_is_signalled(void)
{
	worker->pending_signal = SIGUSR1;
}

START_TEST(a_signal_that_meets_a_stop_is_passed_on)
{
	start_threads();
	script_before(SLOT(RACE_SLOT), "interrupt", worker, worker_is_signalled);
	record();
	ck_assert_int_eq(worker->delivered_signal, SIGUSR1);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), SLOTS);
}
END_TEST

static void worker_sleeps(void)
{
	thread_wait(worker, await, SYS_clock_nanosleep);
}

static void worker_sleeps_on(void)
{
	thread_wait(worker, await, SYS_restart_syscall);
}

START_TEST(a_sleep_that_a_stop_has_cut_keeps_its_call)
{
	start_threads();
	script_before(SLOT(RACE_SLOT), "interrupt", worker, worker_sleeps);
	script_at(SLOT(RACE_SLOT + 5), worker_sleeps_on);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "await"), SLOTS - RACE_SLOT);
#if defined(__x86_64__) /* aarch64 does not tell a tracer which call it was */
	ck_assert_uint_eq(SAMPLES(.syscall = "restart_syscall"), 0);
	ck_assert_uint_ge(SAMPLES(.syscall = "clock_nanosleep"), SLOTS - RACE_SLOT - 2);
#endif
}
END_TEST

/* Afterwards sprof gets the CPU first. */
static void job_is_suspended(void)
{
	worker_waits();
	kernel_sleep_until(kernel_now() + SLOT(500));
	thread_queue(worker, compute);
	script_at(SLOT(840), worker_renders);
}

static void sprof_is_starved(void)
{
	kernel_sleep_until(kernel_now() + SLOT(500));
}

static void record_with_pause_before(const char *call, function *pause)
{
	settings.interval_usec *= 10;
	settings.duration_usec *= 10;
	settings.ptrace = PTRACE_USE_AUTO;
	script_before(SLOT(300), call, worker, pause);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), SLOTS);
}

START_TEST(a_suspension_within_a_tick_is_a_wait)
{
	start_threads();
	thread_switch_every(worker, SLOT(0.05)); /* so that no stacks queue up */
	record_with_pause_before(_i ? "schedstat" : "syscall", job_is_suspended);
	/* Of 50; a tick's stacks and the slots around it may stay with the work. */
	ck_assert_uint_ge(SAMPLES(.thread = "worker", .state = "waiting"), 45);
}
END_TEST

START_TEST(a_thread_runs_on_while_sprof_is_starved_within_a_tick)
{
	start_threads();
	record_with_pause_before("schedstat", sprof_is_starved);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .state = "running"), SLOTS);
	uint64_t unseen = SAMPLES(.thread = "worker", .leaf = "[between samples]");
	ck_assert(unseen >= 45 && unseen <= 50);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "compute"), SLOTS - unseen);
}
END_TEST

UNIT_SUITE(races, a_sleep_that_a_stop_has_cut_keeps_its_call,
	   a_thread_runs_on_while_sprof_is_starved_within_a_tick,
	   an_exec_during_the_look_at_another_hides_no_later_one, only_a_running_thread_is_stopped,
	   a_thread_that_begins_to_wait_before_its_stop_gets_no_eintr,
	   a_late_stop_loses_no_time_and_holds_nobody_up,
	   a_stop_that_is_pending_at_the_end_is_released,
	   a_thread_that_ends_while_its_stop_is_pending_is_reaped,
	   a_signal_that_meets_a_stop_is_passed_on)
UNIT_LOOP(a_running_thread_ends_at_any_call, COUNT_OF(running_calls))
UNIT_LOOP(a_waiting_thread_ends_while_it_is_read, COUNT_OF(waiting_calls))
UNIT_LOOP(a_thread_that_wakes_while_it_is_read_is_read_again, COUNT_OF(waiting_calls))
UNIT_LOOP(an_exec_at_any_call_mixes_no_programs, COUNT_OF(running_calls))
UNIT_LOOP(a_worker_that_calls_exec_goes_on_as_the_leader, CALLS_BEFORE_A_STOP)
UNIT_LOOP(a_suspension_within_a_tick_is_a_wait, 2)
