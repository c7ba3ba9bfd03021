/* What the files of the scripted kernel share. Only the sampling thread touches it. */
#pragma once

#include "scripted_kernel.h"

#include "target/kernel.h"

#include <linux/perf_event.h>

enum life { RUNNING, WAITING, ZOMBIE, REAPED };

struct event_model {
	struct thread_model *thread;
	struct perf_event_attr attributes;
	struct perf_event_mmap_page *ring;
	size_t ring_size;
	void *recorder_ring; /* the recorder's mapping of it */
	int fd;
	bool is_enabled;
	int shots_left; /* 0 for no limit */
	int64_t counted_nsec;
	int64_t period_start_nsec; /* by the count */
};

struct thread_model {
	struct scripted_thread public;
	const char *name;
	enum life life;
	function *where;
	long call; /* while it waits */
	int64_t cpu_nsec;
	int64_t timeslices;
	bool is_queued; /* while its life is RUNNING */
	int64_t switch_nsec;

	int64_t stop_nsec; /* when an interrupt takes effect, or 0 */

	struct event_model clock, watch;
};

struct kernel_state {
	int64_t now_nsec;
	const char *command;
	uint64_t execs;
	uint64_t cookie_moves;
	int open_failure;
	struct thread_model threads[MOST_SCRIPTED_THREADS];
	size_t thread_count;
};

extern struct kernel_state scripted;

#define STACK_POINTER UINT64_C(0x7000000000)
#define STACK_END UINT64_C(0x7080000000)
#define COOKIE_ADDRESS (UINT64_C(0x7100000000) + 16 * scripted.cookie_moves)

/* Returns NULL if no thread has the id. */
struct thread_model *scripted_find(pid_t tid);
/* The same, after the steps of the script that wait for this call. */
struct thread_model *scripted_call(const char *call, pid_t tid);

uint64_t scripted_pc(const struct thread_model *thread);
/* The thread has just run for so long, and switched so often. */
void scripted_take_perf_samples(struct thread_model *thread, int64_t nsec, int64_t switches);
/* Writes a record of this type, if the thread is watched. */
void scripted_tell_watch(struct thread_model *thread, uint32_t type);
bool scripted_has_news(int fd);
int scripted_perf_ioctl(int fd, unsigned long request, const void *argument);
