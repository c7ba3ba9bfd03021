#include "record/rss_tracker.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/rss_blame.h"
#include "record/rss_gauge.h"
#include "record/visit.h"
#include "target/procfs.h"

#include <unistd.h>

/* A poll rides on a tick if one comes between the soonest and the latest time. */
#define SOONEST_POLL_NSEC (5 * NSEC_PER_MSEC)
#define LATEST_POLL_NSEC (9 * NSEC_PER_MSEC)
/* During a steep rise, so that its start and end are not charged to other code. */
#define STEEP_POLL_NSEC (2 * NSEC_PER_MSEC)

enum {
	STEEP_BYTES_PER_MSEC = 128 * 1024,
	PARKED_SUSPECTS = 16,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
};

struct sighting {
	trace_id stack;
	uint32_t count;
};

struct rss_thread {
	struct thread *thread; /* NULL once it has been removed */
	thread_id id;
	int stat_fd;
	uint64_t faults;
	ARRAY(struct sighting) sightings; /* since the previous poll */
};

struct rss_process {
	struct rss_gauge gauge;
	struct memory_level level;	 /* as last written */
	ARRAY(struct rss_thread *) seen; /* those with sightings */
};

struct rss_tracker {
	struct sampler *sampler;
	int64_t polled_nsec;
	bool steep;
	ARRAY(struct rss_suspect) suspects;
};

struct rss_tracker *rss_tracker_create(struct sampler *sampler)
{
	struct rss_tracker *tracker = xcalloc(1, sizeof *tracker);
	tracker->sampler = sampler;
	return tracker;
}

void rss_tracker_destroy(struct rss_tracker *tracker)
{
	if (tracker)
		array_deinit(&tracker->suspects);
	free(tracker);
}

static struct rss_thread *follow_thread(struct thread *thread)
{
	if (!thread->rss) {
		thread->rss = xcalloc(1, sizeof *thread->rss);
		*thread->rss =
			(struct rss_thread){.thread = thread, .id = thread->id, .stat_fd = -1};
	}
	return thread->rss;
}

static void destroy_thread(struct rss_thread *thread)
{
	array_deinit(&thread->sightings);
	free(thread);
}

/* Gives the faults since the previous call. Returns false if the thread is gone. */
static bool take_faults(struct rss_thread *thread, uint64_t *faults)
{
	char stat[1024];
	if (!thread->thread ||
	    !task_read_file(&thread->thread->task, &thread->stat_fd, "stat", stat, sizeof stat))
		return false;
	const char *minor = procfs_stat_field(stat, STAT_MINOR_FAULTS);
	const char *major = procfs_stat_field(stat, STAT_MAJOR_FAULTS);
	if (!minor || !major)
		return false;
	uint64_t total = strtoull(minor, NULL, 10) + strtoull(major, NULL, 10);
	*faults = total - MIN(total, thread->faults);
	thread->faults = total;
	return true;
}

/* What a process held and faulted before it was first seen is nobody's growth. */
static void follow_process(struct process *process, struct fd_budget *fds)
{
	process->rss = xcalloc(1, sizeof *process->rss);
	struct task leader = {.pid = process->pid, .tid = process->pid, .budget = fds};
	rss_gauge_init(&process->rss->gauge, &leader);
	const thread_list *lists[] = {&process->active, &process->parked};
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		array_for_each (thread, lists[i]) {
			struct rss_thread *followed = follow_thread(*thread);
			take_faults(followed, &(uint64_t){0});
			task_close_file(&(*thread)->task, &followed->stat_fd);
		}
	}
}

static void add_sighting(struct rss_thread *thread, trace_id stack)
{
	array_for_each (sighting, &thread->sightings) {
		if (sighting->stack == stack) {
			sighting->count++;
			return;
		}
	}
	if (thread->sightings.count == 0)
		array_push(&thread->thread->process->rss->seen, thread);
	array_push(&thread->sightings, (struct sighting){stack, 1});
}

void rss_tracker_saw_running(struct rss_tracker *tracker, struct thread *thread)
{
	(void)tracker;
	if (thread->process->rss && thread->last_running)
		add_sighting(follow_thread(thread), thread->last_running);
}

static void clear_sightings(struct rss_process *process)
{
	array_for_each (seen, &process->seen) {
		(*seen)->sightings.count = 0;
		if (!(*seen)->thread)
			destroy_thread(*seen);
	}
	process->seen.count = 0;
}

static uint64_t add_suspect(struct rss_tracker *tracker, struct rss_thread *thread, uint64_t faults)
{
	if (faults > 0)
		array_push(&tracker->suspects, (struct rss_suspect){thread, faults, 0});
	return faults;
}

/* Questions the last `limit` threads of a list, but for those seen running. */
static uint64_t question_unseen(struct rss_tracker *tracker, const thread_list *list, size_t limit)
{
	uint64_t total = 0, faults;
	for (size_t i = list->count - MIN(list->count, limit); i < list->count; i++) {
		struct rss_thread *thread = follow_thread(list->items[i]);
		if (thread->sightings.count == 0 && take_faults(thread, &faults))
			total += add_suspect(tracker, thread, faults);
	}
	return total;
}

/*
 * Threads that were seen running are questioned even when nothing rose, so that old faults do not
 * count against them later. Those that have exited since answer for what is left unexplained.
 */
static void find_suspects(struct rss_tracker *tracker, struct process *process, uint64_t pages)
{
	tracker->suspects.count = 0;
	AUTO_ARRAY ARRAY(struct rss_thread *) exited = {0};
	uint64_t total = 0, faults;
	array_for_each (seen, &process->rss->seen) {
		if (take_faults(*seen, &faults))
			total += add_suspect(tracker, *seen, faults);
		else
			array_push(&exited, *seen);
	}
	if (total < pages)
		total += question_unseen(tracker, &process->active, SIZE_MAX);
	if (total < pages / 2 || (total == 0 && pages > 0))
		total += question_unseen(tracker, &process->parked, PARKED_SUSPECTS);
	array_for_each (thread, &exited)
		add_suspect(tracker, *thread, (pages - MIN(pages, total)) / exited.count);
}

/* A suspect that no tick caught running is looked at now, or else taken as it last was. */
static void find_stacks(struct rss_tracker *tracker)
{
	struct sampler *sampler = tracker->sampler;
	if (sampler->settings->mode == MODE_HEAP) {
		array_for_each (suspect, &tracker->suspects)
			if (suspect->thread->sightings.count == 0)
				visit_thread(sampler, suspect->thread->thread);
		visit_collect_stops(sampler, now_nsec() + NSEC_PER_MSEC);
	}
	array_for_each (suspect, &tracker->suspects) {
		if (suspect->thread->sightings.count > 0)
			continue;
		trace_id stack = suspect->thread->thread->last_running;
		add_sighting(suspect->thread,
			     stack ? stack
				   : journal_marker_trace(sampler->journal, "[unknown]", true));
	}
}

static void write_growth(struct rss_tracker *tracker, struct memory_growth growth)
{
	if (growth.bytes > 0)
		array_push(&journal_window(tracker->sampler->journal)->growth, growth);
}

static void charge_suspect(struct rss_tracker *tracker, const struct rss_suspect *suspect,
			   int64_t ts_usec)
{
	const struct rss_thread *thread = suspect->thread;
	uint64_t bytes_left = suspect->bytes, count_left = 0;
	array_for_each (sighting, &thread->sightings)
		count_left += sighting->count;
	array_for_each (sighting, &thread->sightings) {
		uint64_t bytes = rss_take_share(&bytes_left, &count_left, sighting->count);
		write_growth(tracker,
			     (struct memory_growth){ts_usec, thread->id, sighting->stack, bytes});
	}
}

static const struct thread *any_thread(const struct process *process)
{
	const thread_list *lists[] = {&process->active, &process->parked};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		array_for_each (thread, lists[i])
			if (!(*thread)->gone && (*thread)->task.tid != process->rss->gauge.task.tid)
				return *thread;
	return NULL;
}

static void charge_rise(struct rss_tracker *tracker, struct process *process,
			const struct rss_rise *rise, int64_t ts_usec)
{
	find_stacks(tracker);
	rss_blame(rise, tracker->suspects.items, tracker->suspects.count);
	array_for_each (suspect, &tracker->suspects)
		charge_suspect(tracker, suspect, ts_usec);

	/* The kernel merged pages, or a thread came and went unseen. */
	const thread_list *threads = process->active.count ? &process->active : &process->parked;
	if (tracker->suspects.count == 0 && threads->count > 0) {
		trace_id stack = journal_marker_trace(tracker->sampler->journal, "[unknown]", true);
		write_growth(tracker, (struct memory_growth){ts_usec, threads->items[0]->id, stack,
							     rise->bytes});
	}
}

static uint64_t total_of(const struct memory_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

static uint64_t increase(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

static void write_level(struct rss_tracker *tracker, struct process *process,
			struct memory_level level, int64_t ts_usec)
{
	level.ts_usec = ts_usec;
	level.pid = process->pid;
	process->rss->level = level;
	array_push(&journal_window(tracker->sampler->journal)->levels, level);
}

static bool read_gauge(struct process *process)
{
	struct rss_gauge *gauge = &process->rss->gauge;
	if (rss_gauge_read(gauge))
		return true;
	const struct thread *other = any_thread(process);
	if (!other)
		return false;
	rss_gauge_deinit(gauge);
	rss_gauge_init(gauge, &other->task);
	return rss_gauge_read(gauge);
}

/* Returns the rise. */
static uint64_t poll_process(struct rss_tracker *tracker, struct process *process, int64_t ts_usec)
{
	if (!process->rss)
		follow_process(process, &tracker->sampler->fds);
	struct rss_rise rise = {.page_bytes = (uint64_t)getpagesize(),
				.huge_page_bytes = rss_huge_page_bytes()};
	const struct memory_level old = process->rss->level, *new = &process->rss->gauge.level;
	if (read_gauge(process) &&
	    (new->anonymous_bytes != old.anonymous_bytes || new->file_bytes != old.file_bytes ||
	     new->shared_bytes != old.shared_bytes)) {
		write_level(tracker, process, *new, ts_usec);
		rise.bytes = old.pid ? increase(total_of(&old), total_of(new)) : 0;
		rise.anonymous_bytes = increase(old.anonymous_bytes, new->anonymous_bytes);
	}

	/* A lone thread is to blame whatever its count. */
	if (rise.bytes > 0 || process->active.count + process->parked.count > 1)
		find_suspects(tracker, process, rise.bytes / rise.page_bytes);
	if (rise.bytes > 0)
		charge_rise(tracker, process, &rise, ts_usec);
	clear_sightings(process->rss);
	return rise.bytes;
}

static int64_t time_in_window(const struct rss_tracker *tracker, int64_t nsec)
{
	struct journal *journal = tracker->sampler->journal;
	const struct window *window = journal_window(journal);
	int64_t earliest = window->levels.count
				   ? window->levels.items[window->levels.count - 1].ts_usec + 1
				   : window->start_usec;
	return MAX(journal_time(journal, nsec), earliest);
}

static void poll_all(struct rss_tracker *tracker)
{
	int64_t now = now_nsec(), ts_usec = time_in_window(tracker, now);
	uint64_t rise = 0;
	for (size_t i = 0; i < tracker->sampler->processes.count; i++)
		rise += poll_process(tracker, tracker->sampler->processes.items[i], ts_usec);
	int64_t msec = (now - tracker->polled_nsec) / NSEC_PER_MSEC;
	tracker->steep = rise > (uint64_t)msec * STEEP_BYTES_PER_MSEC;
	tracker->polled_nsec = now;
}

int64_t rss_tracker_poll(struct rss_tracker *tracker, int64_t now)
{
	if (now - tracker->polled_nsec >= (tracker->steep ? STEEP_POLL_NSEC : SOONEST_POLL_NSEC))
		poll_all(tracker);
	bool ticks = tracker->sampler->settings->mode != MODE_HEAP;
	return tracker->polled_nsec +
	       (tracker->steep && !ticks ? STEEP_POLL_NSEC : LATEST_POLL_NSEC);
}

void rss_tracker_finish(struct rss_tracker *tracker)
{
	poll_all(tracker);
}

/* A thread with sightings is kept for the next poll, which may have to charge it. */
void rss_tracker_forget_thread(struct rss_tracker *tracker, struct thread *thread)
{
	(void)tracker;
	struct rss_thread *followed = thread->rss;
	if (!followed)
		return;
	task_close_file(&thread->task, &followed->stat_fd);
	thread->rss = NULL;
	followed->thread = NULL;
	if (followed->sightings.count == 0)
		destroy_thread(followed);
}

void rss_tracker_forget_process(struct rss_tracker *tracker, struct process *process, bool ended)
{
	if (!process->rss)
		return;
	if (ended && process->rss->level.pid)
		write_level(tracker, process, (struct memory_level){0},
			    time_in_window(tracker, now_nsec()));
	clear_sightings(process->rss);
	array_deinit(&process->rss->seen);
	rss_gauge_deinit(&process->rss->gauge);
	free(process->rss);
	process->rss = NULL;
}

void rss_tracker_carry(struct rss_tracker *tracker, const struct batch *last)
{
	(void)last;
	array_for_each (process, &tracker->sampler->processes) {
		struct rss_process *followed = (*process)->rss;
		if (!followed)
			continue;
		clear_sightings(followed);
		if (followed->level.pid)
			write_level(tracker, *process, followed->level, 0);
	}
	map_for_each (slot, &tracker->sampler->threads) {
		struct thread *thread = slot->value;
		if (thread->rss)
			thread->rss->id = thread->id;
	}
}
