#include "record/rss_tracker.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/rss_gauge.h"
#include "record/rss_suspects.h"

#include <unistd.h>

/* A poll rides on a tick if one comes between the soonest and the latest time. */
#define SOONEST_POLL_NSEC (5 * NSEC_PER_MSEC)
#define LATEST_POLL_NSEC (9 * NSEC_PER_MSEC)
/* A steep rise is cut into parts, so that little of it can be charged to the code after it. */
#define FINEST_POLL_NSEC (2 * NSEC_PER_MSEC)
enum { STEEP_BYTES_PER_MSEC = 128 * 1024, STEEP_RISE_PARTS = 16 };

struct rss_process {
	struct rss_gauge gauge;
	struct rss_suspects suspects;
	struct memory_level level; /* as last written; all zeros before that */
};

struct rss_tracker {
	struct sampler *sampler;
	int64_t polled_nsec;
	int64_t steep_nsec; /* how long memory has been rising steeply */
};

struct rss_tracker *rss_tracker_create(struct sampler *sampler)
{
	struct rss_tracker *tracker = xcalloc(1, sizeof *tracker);
	tracker->sampler = sampler;
	return tracker;
}

void rss_tracker_destroy(struct rss_tracker *tracker)
{
	free(tracker);
}

static struct rss_process *follow(struct rss_tracker *tracker, struct process *process)
{
	if (!process->rss) {
		process->rss = xcalloc(1, sizeof *process->rss);
		rss_gauge_init(&process->rss->gauge, process->pid, process->pid,
			       &tracker->sampler->fds);
		rss_suspects_init(&process->rss->suspects, tracker->sampler, process);
	}
	return process->rss;
}

void rss_tracker_saw_running(struct rss_tracker *tracker, struct thread *thread)
{
	if (thread->last_running)
		rss_suspects_saw_running(&follow(tracker, thread->process)->suspects, thread);
}

static bool read_through_another(struct rss_gauge *gauge, const thread_list *threads)
{
	array_for_each (thread, threads) {
		const struct task *task = &(*thread)->task;
		rss_gauge_deinit(gauge);
		rss_gauge_init(gauge, task->pid, task->tid, task->budget);
		if (rss_gauge_read(gauge))
			return true;
	}
	return false;
}

static bool has_changed(struct process *process)
{
	struct rss_gauge *gauge = &process->rss->gauge;
	if (!rss_gauge_read(gauge) && !read_through_another(gauge, &process->active) &&
	    !read_through_another(gauge, &process->parked))
		return false;
	const struct memory_level *old = &process->rss->level, *new = &gauge->level;
	return new->anonymous_bytes != old->anonymous_bytes || new->file_bytes != old->file_bytes ||
	       new->shared_bytes != old->shared_bytes;
}

static void write_level(struct rss_tracker *tracker, struct process *process,
			struct memory_level level, int64_t ts_usec)
{
	level.ts_usec = ts_usec;
	level.pid = process->pid;
	process->rss->level = level;
	array_push(&journal_window(tracker->sampler->journal)->levels, level);
}

static uint64_t total_of(const struct memory_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

static uint64_t increase(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

/* Returns the rise. What a process holds when it is first seen is nobody's growth. */
static uint64_t poll_process(struct rss_tracker *tracker, struct process *process, int64_t ts_usec)
{
	struct rss_process *followed = follow(tracker, process);
	const struct memory_level old = followed->level, *new = &followed->level;
	if (has_changed(process))
		write_level(tracker, process, followed->gauge.level, ts_usec);
	struct rss_rise rise = {
		.bytes = old.pid ? increase(total_of(&old), total_of(new)) : 0,
		.anonymous_bytes = increase(old.anonymous_bytes, new->anonymous_bytes),
		.page_bytes = (uint64_t)getpagesize(),
		.huge_page_bytes = rss_huge_page_bytes(),
	};
	rss_suspects_charge(&followed->suspects, &rise, ts_usec);
	return rise.bytes;
}

/* Growth names its level by the time, so no two levels of a process may share one. */
static int64_t level_time(const struct rss_tracker *tracker, int64_t nsec)
{
	struct journal *journal = tracker->sampler->journal;
	const struct window *window = journal_window(journal);
	size_t count = window->levels.count;
	return MAX(journal_time(journal, nsec),
		   count ? window->levels.items[count - 1].ts_usec + 1 : window->start_usec);
}

static void poll_all(struct rss_tracker *tracker)
{
	int64_t now = kernel_now(), ts_usec = level_time(tracker, now);
	uint64_t rise = 0;
	for (size_t i = 0; i < tracker->sampler->processes.count; i++)
		rise += poll_process(tracker, tracker->sampler->processes.items[i], ts_usec);
	int64_t elapsed = now - tracker->polled_nsec;
	bool is_steep = rise > (uint64_t)(elapsed / NSEC_PER_MSEC) * STEEP_BYTES_PER_MSEC;
	tracker->steep_nsec = is_steep ? tracker->steep_nsec + elapsed : 0;
	tracker->polled_nsec = now;
}

static int64_t period(const struct rss_tracker *tracker, int64_t usual_nsec)
{
	int64_t part = MAX(tracker->steep_nsec / STEEP_RISE_PARTS, FINEST_POLL_NSEC);
	return tracker->steep_nsec ? MIN(part, usual_nsec) : usual_nsec;
}

int64_t rss_tracker_poll(struct rss_tracker *tracker, int64_t nsec)
{
	if (nsec - tracker->polled_nsec >= period(tracker, SOONEST_POLL_NSEC))
		poll_all(tracker);
	bool has_ticks = tracker->sampler->settings->mode != MODE_HEAP;
	return tracker->polled_nsec +
	       (has_ticks ? LATEST_POLL_NSEC : period(tracker, LATEST_POLL_NSEC));
}

void rss_tracker_finish(struct rss_tracker *tracker)
{
	poll_all(tracker);
}

void rss_tracker_forget_process(struct rss_tracker *tracker, struct process *process, bool ended)
{
	if (!process->rss)
		return;
	if (ended && process->rss->level.pid)
		write_level(tracker, process, (struct memory_level){0},
			    level_time(tracker, kernel_now()));
	rss_suspects_deinit(&process->rss->suspects);
	rss_gauge_deinit(&process->rss->gauge);
	free(process->rss);
	process->rss = NULL;
}

void rss_tracker_carry(struct rss_tracker *tracker)
{
	array_for_each (process, &tracker->sampler->processes) {
		struct rss_process *followed = (*process)->rss;
		if (followed)
			rss_suspects_clear(&followed->suspects);
		if (followed && followed->level.pid)
			write_level(tracker, *process, followed->level, 0);
	}
}
