/* Has the kernel sample one thread as it runs, with its user registers and stack. No stop. */
#pragma once

#include "base/error.h"
#include "target/perf_records.h"

/* What this user may sample. While it is open, other events open at once. */
struct perf_probe {
	int fd;		  /* -1 if perf events are refused */
	bool sees_kernel; /* if not, time in the kernel yields no samples */
};

/* The error names the setting that refuses. */
bool perf_probe_init(struct perf_probe *probe, struct error *error);
void perf_probe_deinit(struct perf_probe *probe);
bool perf_ring_allowed(struct error *error);

enum perf_timing {
	/* One sample in each period of CPU time. The thread sets a timer at each context switch. */
	PERF_PERIODIC,
	/* One sample, a period of CPU time after each perf_ring_arm. In between it is free. */
	PERF_ONE_SHOT,
	/* One sample each time that the thread leaves its CPU. It takes `sees_kernel`. */
	PERF_SWITCH_OUT,
	/* No samples, but news of each switch, fork, exit, exec, new name and mapping of code. */
	PERF_WATCH,
};

enum { PERF_SHORTEST_PERIOD_NSEC = 10000 };

struct perf_settings {
	enum perf_timing timing;
	int64_t period_nsec;
	struct perf_contents contents;
};

/* Code that the thread has mapped. */
struct perf_mapping {
	uint64_t start;
	uint64_t end;
	int64_t time_nsec;
};

struct perf_news {
	int64_t time_nsec;
	bool is_switch;
};

/* All zeros is closed. */
struct perf_ring {
	struct perf_settings settings;
	struct perf_records records;
	uint64_t looked_ahead;
	uint64_t lost;
	int fd; /* readable after a shot or news; -1 for any other event */

	/* The rest is for one-shot events. */
	bool is_armed;
	bool owes_sample; /* it was armed once more than it has fired */
	int64_t delay_nsec;
	int64_t armed_at_nsec; /* by the event's count */
};

/* Returns false with errno set. Without locked memory to spare, that is ENOMEM. */
bool perf_ring_init(struct perf_ring *ring, pid_t tid, const struct perf_settings *settings);
void perf_ring_deinit(struct perf_ring *ring);

/* Returns false when there are no more for now. */
bool perf_ring_next(struct perf_ring *ring, struct perf_sample *sample);
/* Leaves the sample in the ring. Another thread may arm an empty ring meanwhile. */
bool perf_ring_peek(const struct perf_ring *ring, struct perf_sample *sample);
/* Drops all but the newest sample, and gives that. Returns false if a newer one may be lost. */
bool perf_ring_keep_newest(struct perf_ring *ring, struct perf_sample *sample);
/* Finds, once each, the mappings among a periodic event's unread samples. */
bool perf_ring_look_ahead(struct perf_ring *ring, struct perf_mapping *mapping);
bool perf_ring_has_sample(const struct perf_ring *ring);
void perf_ring_discard(struct perf_ring *ring);
/* How many records the kernel has dropped since the previous call. */
uint64_t perf_ring_take_lost(struct perf_ring *ring);

/* The kernel tells of dropped records only once there is room again. */
bool perf_ring_is_full(const struct perf_ring *ring);

/* For how long a periodic event can safely be left unread; 0 for any other. */
int64_t perf_ring_span_nsec(const struct perf_ring *ring);
bool perf_ring_next_news(struct perf_ring *ring, struct perf_news *news);

/* Discards a sample that was not read. Returns whether the thread has a CPU now. */
bool perf_ring_arm(struct perf_ring *ring, int64_t delay_nsec);
/*
 * The same, but the shot fires in the interrupt that arms it. That takes a new event, which costs
 * the thread another interrupt. If the thread is ending, the old event serves.
 */
bool perf_ring_arm_at_once(struct perf_ring *ring, pid_t tid);
/* Changes how much CPU time is added to the period of the shot that is armed. */
void perf_ring_delay_shot(struct perf_ring *ring, int64_t nsec);
/* The sample may have been taken all the same. */
void perf_ring_disarm(struct perf_ring *ring);
/*
 * Whether the latest shot fell in the kernel, unseen. The kernel then tries again after each
 * period, so a sample that follows is of a later moment.
 */
bool perf_ring_shot_was_unseen(const struct perf_ring *ring);
