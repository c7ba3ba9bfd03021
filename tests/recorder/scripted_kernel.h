/*
 * Stands in for target/kernel.c, with one made-up process and a clock that moves only when the
 * recorder sleeps, waits or spins. A test changes the process at a set time, or just before a set
 * call.
 *
 * The process maps the code of the test program, so its threads are in functions that have names.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Above the kernel's PID_MAX_LIMIT, so that no real process is ever meant. */
enum { SCRIPTED_PID = 5000000, MOST_SCRIPTED_THREADS = 64 };

typedef void function(void);

/* What tests may set and check. The rest of a thread is the kernel's own. */
struct scripted_thread {
	pid_t tid;
	int64_t stop_delay_nsec; /* from the next interrupt to its stop */
	int pending_signal;	 /* the next stop is for this signal */

	bool is_in_kernel; /* while it runs */

	unsigned perf_interrupts; /* of its CPU, to enable or disable an event, or to tell of it */
	unsigned period_changes;  /* each of which interrupts it too */
	unsigned timed_switches;  /* that had to set the timer of its event */
	uint64_t longest_period_nsec; /* that its event was changed to */
	unsigned shots_at_once;	      /* of new events, with a period below the shortest */
	unsigned stops;
	bool attached;
	int delivered_signal;
	bool got_eintr;
};

/* The first thread is the leader. A thread starts out running, with the next id. */
struct scripted_thread *thread_start(const char *name, function *where);
void thread_run(struct scripted_thread *thread, function *where);
/* It runs on somewhere else, without a switch. */
void thread_move(struct scripted_thread *thread, function *where);
/* It is ready to run, but has no CPU. */
void thread_queue(struct scripted_thread *thread, function *where);
/* While it runs, it leaves its CPU for a moment after each such time. */
void thread_switch_every(struct scripted_thread *thread, int64_t nsec);
void thread_wait(struct scripted_thread *thread, function *where, long call);
void thread_exit(struct scripted_thread *thread);
/* Ends the other threads, takes the leader's id and maps the code at a new address. */
void thread_exec(struct scripted_thread *thread, const char *command, function *where);
/* It maps the same code again, as after another library has had its place. */
void thread_remap_code(struct scripted_thread *thread);
/* As an exec does where addresses are randomized. */
void move_cookie(void);

enum perf_access { PERF_WITH_KERNEL, PERF_USER_ONLY, PERF_REFUSED };

void allow_perf(enum perf_access access);
void set_timer_cost(int64_t nsec);
/* For all rings together. */
void limit_locked_memory(size_t bytes);

/* For threads of other processes, which end at once. No scripted thread may start afterwards. */
void use_ids_elsewhere(size_t count);
unsigned opens_of_absent_threads(void);

/* From now on, opening any file fails with this errno. */
void fail_opens(int number);

/* Times count from the first reading of the clock. */
void script_at(int64_t nsec, function *action);
/*
 * Acts once, just before the first such call about the thread from `nsec` on. A call is the name
 * of a file in /proc, or "seize", "interrupt", "registers", "stack", "cookie" or "detach".
 */
void script_before(int64_t nsec, const char *call, const struct scripted_thread *thread,
		   function *action);

unsigned recorder_sleeps(void);

/* Fails the test if a part of the script has not happened. */
void script_check_done(void);
