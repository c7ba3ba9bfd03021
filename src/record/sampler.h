/* What the sampling thread knows: the processes and threads that it follows, and its tools. */
#pragma once

#include "base/map.h"
#include "base/random.h"
#include "record/journal.h"
#include "record/settings.h"
#include "target/task.h"

struct thread {
	struct process *process;
	struct task task;
	thread_id id; /* in the journal */
	char *name;
	bool has_python_name;
	int64_t name_due_nsec;
	int64_t found_nsec;
	int64_t visited_slot;
	bool gone;

	/* The latest observation. */
	struct activity activity; /* its stack is 0 before the first */
	struct schedstat schedstat;
	bool still;	       /* while schedstat stays the same, so does the activity */
	int64_t seen_slot;     /* when it was last known to hold */
	int64_t changed_slot;  /* when it began */
	trace_id last_running; /* the latest stack that was seen running, or 0 */

	/* The ledger. */
	int64_t unpaid_slot; /* the first slot that has no sample yet */
	int64_t alive_slot;
	int64_t paid_cpu_nsec;
	uint64_t gil_slots; /* slots in which it held the GIL, and that have no sample yet */

	/* Parking. */
	int64_t cpu_nsec; /* the latest reading, which may be newer than `schedstat` */
	int64_t cpu_read_nsec;
	int64_t patience_slots;
	bool parked;

	/* Taking stacks. */
	uint64_t stack_top;
	uint64_t stack_extent;
	unsigned held_walks; /* how many more walks must happen during the stop */
	struct schedstat before_stop;
	bool crowded;		     /* it has had to queue for a CPU since its last stop */
	struct task_call stopped_in; /* the call in which it was stopped for its registers */
	struct perf_feed *perf;
	int64_t glance_until_nsec; /* until then, only its Python frames are read */

	struct rss_thread *rss;
};

typedef ARRAY(struct thread *) thread_list;

struct process {
	pid_t pid;
	pid_t parent_pid;
	word_list command;
	thread_list active;
	thread_list parked; /* long idle, and not polled at every tick; the latest last */

	/* What an exec replaces. */
	struct address_space *space;
	struct runtime_set *python; /* NULL with --frames native */
	uint64_t canary_address;    /* 0 while the program is not identified */
	uint64_t canary[2];
	uint64_t execs;
	uint64_t checked_generation;
	const char *barrier; /* why its stacks cannot be read, as a marker frame; or NULL */

	bool never_stop;
	bool ran; /* since the mappings were last read */
	int64_t refresh_due_nsec;

	/* The CPU clock, against which the threads' own readings are checked. */
	clockid_t clock;
	bool has_clock;
	int64_t explained_nsec;	  /* by the threads' readings, and by threads that are gone */
	int64_t unexplained_nsec; /* what a search of the parked threads is looking for */
	int64_t audit_due_nsec;
	int64_t unpaid_cpu_nsec; /* used by threads that ended unobserved */
	int64_t departed_slot;	 /* the first that such time may be given */
	size_t search_left;
	size_t active_turn;
	size_t parked_turn;

	struct rss_process *rss;
};

struct sampler {
	const struct record_settings *settings;
	struct journal *journal;
	struct tracer *tracer;
	struct image_pool *images;
	struct rss_tracker *rss;   /* NULL unless resident memory is tracked */
	struct heap_tracker *heap; /* NULL outside heap mode */
	struct random random;
	struct fd_budget fds;

	ARRAY(struct process *) processes;
	struct map threads; /* by tid */

	/* Time is cut into slots of one interval, and a tick falls somewhere in each. */
	int64_t start_nsec;
	int64_t interval_nsec;
	int64_t slot;
	int64_t open_slot; /* the first whose tick can see a thread that is found now */
	int64_t tick_nsec;
	size_t running_threads; /* at the previous tick */
	size_t process_turn;
	int64_t stopped_nsec;	     /* too little to count yet */
	ARRAY(int64_t) spare_phases; /* CPU time of ended threads that was short of a sample */
	bool started; /* whatever is found from now on was born during the recording */
	bool perf_allowed;
	bool saw_gil;

	ARRAY(char) stack_bytes;
	struct walk walk;
};
