#include "record/rss_suspects.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/stops.h"
#include "record/visit.h"
#include "target/procfs.h"

enum {
	/* How many other threads a poll questions if a part of the rise is unexplained, or all. */
	SHORT_SEARCH = 8,
	LONG_SEARCH = 256,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
};

/* In heap mode, where no tick looks, a look at every poll would slow a growing program by 5%. */
#define LOOK_GAP_NSEC (15 * NSEC_PER_MSEC)

struct sighting {
	trace_id stack;
	uint32_t count;
};

struct rss_thread {
	struct thread *thread; /* NULL once it has been removed, while it is still watched */
	thread_id id;
	int stat_fd;
	uint64_t faults;
	int64_t look_due_nsec;
	bool is_watched;
	bool was_charged;		  /* in the previous poll */
	ARRAY(struct sighting) sightings; /* since the previous poll */
};

static struct rss_thread *follow(struct thread *thread)
{
	if (!thread->rss) {
		thread->rss = xcalloc(1, sizeof *thread->rss);
		*thread->rss = (struct rss_thread){.thread = thread, .stat_fd = -1};
	}
	return thread->rss;
}

static void destroy_if_unused(struct rss_thread *thread)
{
	if (thread->thread || thread->is_watched)
		return;
	array_deinit(&thread->sightings);
	free(thread);
}

void rss_suspects_forget_thread(struct thread *thread)
{
	struct rss_thread *followed = thread->rss;
	if (!followed)
		return;
	task_close_file(&thread->task, &followed->stat_fd);
	thread->rss = NULL;
	followed->thread = NULL;
	destroy_if_unused(followed);
}

static void watch(struct rss_suspects *suspects, struct rss_thread *thread)
{
	if (thread->is_watched)
		return;
	thread->is_watched = true;
	thread->id = thread->thread->id;
	array_push(&suspects->watched, thread);
}

/* Gives the faults since the previous call. Returns false if the thread is gone. */
static bool take_faults(struct rss_thread *thread, uint64_t *faults)
{
	char stat[1024];
	if (!thread->thread ||
	    !task_read_file(&thread->thread->task, &thread->stat_fd, "stat", stat, sizeof stat))
		return false;
	if (!thread->is_watched)
		task_close_file(&thread->thread->task, &thread->stat_fd);
	const char *minor = procfs_stat_field(stat, STAT_MINOR_FAULTS);
	const char *major = procfs_stat_field(stat, STAT_MAJOR_FAULTS);
	if (!minor || !major)
		return false;
	uint64_t total = strtoull(minor, NULL, 10) + strtoull(major, NULL, 10);
	*faults = total - MIN(total, thread->faults);
	thread->faults = total;
	return true;
}

void rss_suspects_init(struct rss_suspects *suspects, struct sampler *sampler,
		       struct process *process)
{
	*suspects = (struct rss_suspects){.sampler = sampler, .process = process};
	uint64_t earlier_faults;
	array_for_each (thread, &process->active)
		take_faults(follow(*thread), &earlier_faults);
	array_for_each (thread, &process->parked)
		take_faults(follow(*thread), &earlier_faults);
}

static void watch_only_the_charged(struct rss_suspects *suspects)
{
	array_for_each (thread, &suspects->watched)
		(*thread)->was_charged = false;
	array_for_each (suspect, &suspects->found)
		suspect->thread->was_charged = true;
	suspects->found.count = 0;

	for (size_t i = suspects->watched.count; i-- > 0;) {
		struct rss_thread *thread = suspects->watched.items[i];
		thread->sightings.count = 0;
		thread->is_watched = thread->was_charged && thread->thread;
		if (!thread->is_watched)
			array_swap_remove(&suspects->watched, i);
		destroy_if_unused(thread);
	}
}

void rss_suspects_clear(struct rss_suspects *suspects)
{
	suspects->found.count = 0;
	watch_only_the_charged(suspects);
}

void rss_suspects_deinit(struct rss_suspects *suspects)
{
	rss_suspects_clear(suspects);
	array_deinit(&suspects->watched);
	array_deinit(&suspects->found);
}

static void add_sighting(struct rss_thread *thread, trace_id stack)
{
	array_for_each (sighting, &thread->sightings) {
		if (sighting->stack == stack) {
			sighting->count++;
			return;
		}
	}
	array_push(&thread->sightings, (struct sighting){stack, 1});
}

void rss_suspects_saw_running(struct rss_suspects *suspects, struct thread *thread)
{
	watch(suspects, follow(thread));
	add_sighting(thread->rss, thread->last_running);
}

static uint64_t accuse(struct rss_suspects *suspects, struct rss_thread *thread, uint64_t faults)
{
	if (faults > 0) {
		watch(suspects, thread);
		array_push(&suspects->found, (struct rss_suspect){thread, faults, 0});
	}
	return faults;
}

/* Questions some of the unwatched threads of a list, going on from where it last stopped. */
static uint64_t search(struct rss_suspects *suspects, const thread_list *list, size_t *turn,
		       size_t limit)
{
	uint64_t total = 0, faults;
	for (size_t left = MIN(list->count, limit); left > 0; left--) {
		struct rss_thread *thread = follow(list->items[(*turn)++ % list->count]);
		if (!thread->is_watched && take_faults(thread, &faults))
			total += accuse(suspects, thread, faults);
	}
	return total;
}

static void find_suspects(struct rss_suspects *suspects, uint64_t pages)
{
	AUTO_ARRAY ARRAY(struct rss_thread *) exited = {0};
	uint64_t total = 0, faults;
	array_for_each (thread, &suspects->watched) {
		if (take_faults(*thread, &faults))
			total += accuse(suspects, *thread, faults);
		else
			array_push(&exited, *thread);
	}
	if (total < pages)
		total += search(suspects, &suspects->process->active, &suspects->active_turn,
				total ? SHORT_SEARCH : LONG_SEARCH);
	if (total < pages)
		total += search(suspects, &suspects->process->parked, &suspects->parked_turn,
				total ? SHORT_SEARCH : LONG_SEARCH);
	if (total >= pages)
		return;

	/* The count of a thread goes with it, so those that exited answer for the rest. */
	array_for_each (thread, &exited)
		accuse(suspects, *thread, (pages - total) / exited.count);
	/* Faults are read after the level, so the previous poll may have counted the last ones. */
	if (suspects->found.count == 0)
		array_for_each (thread, &suspects->watched)
			accuse(suspects, *thread, (*thread)->was_charged);
}

static trace_id unknown_stack(const struct rss_suspects *suspects)
{
	return journal_marker_trace(suspects->sampler->journal, "[unknown]", true);
}

/* A suspect that no tick caught running is looked at now, or else taken as it last ran. */
static void find_stacks(struct rss_suspects *suspects)
{
	int64_t now = kernel_now();
	array_for_each (suspect, &suspects->found) {
		if (suspect->thread->sightings.count == 0 && suspect->thread->thread &&
		    now >= suspect->thread->look_due_nsec) {
			suspect->thread->look_due_nsec = now + LOOK_GAP_NSEC;
			visit_thread(suspects->sampler, suspect->thread->thread);
			stops_collect(suspects->sampler, kernel_now() + NSEC_PER_MSEC);
		}
	}
	array_for_each (suspect, &suspects->found) {
		if (suspect->thread->sightings.count > 0)
			continue;
		const struct thread *thread = suspect->thread->thread;
		trace_id stack = thread ? thread->last_running : 0;
		add_sighting(suspect->thread, stack ? stack : unknown_stack(suspects));
	}
}

static void write_growth(const struct rss_suspects *suspects, struct memory_growth growth)
{
	if (growth.bytes > 0)
		array_push(&journal_window(suspects->sampler->journal)->growth, growth);
}

static void charge_stacks(const struct rss_suspects *suspects, const struct rss_suspect *suspect,
			  int64_t ts_usec)
{
	const struct rss_thread *thread = suspect->thread;
	uint64_t bytes_left = suspect->bytes, count_left = 0;
	array_for_each (sighting, &thread->sightings)
		count_left += sighting->count;
	array_for_each (sighting, &thread->sightings) {
		uint64_t bytes = rss_take_share(&bytes_left, &count_left, sighting->count);
		write_growth(suspects,
			     (struct memory_growth){ts_usec, thread->id, sighting->stack, bytes});
	}
}

/* The kernel merged pages into a huge one, or a thread came and went unseen. */
static void charge_nobody(const struct rss_suspects *suspects, uint64_t bytes, int64_t ts_usec)
{
	const struct process *process = suspects->process;
	const thread_list *threads = process->active.count ? &process->active : &process->parked;
	if (threads->count > 0)
		write_growth(suspects, (struct memory_growth){ts_usec, threads->items[0]->id,
							      unknown_stack(suspects), bytes});
}

void rss_suspects_charge(struct rss_suspects *suspects, const struct rss_rise *rise,
			 int64_t ts_usec)
{
	const struct process *process = suspects->process;
	if (rise->bytes == 0) {
		/* Faults that raised nothing must not count against a thread later. */
		uint64_t harmless_faults;
		if (process->active.count + process->parked.count > 1)
			array_for_each (thread, &suspects->watched)
				take_faults(*thread, &harmless_faults);
		rss_suspects_clear(suspects);
		return;
	}
	find_suspects(suspects, rise->bytes / rise->page_bytes);
	find_stacks(suspects);
	rss_blame(rise, suspects->found.items, suspects->found.count);
	array_for_each (suspect, &suspects->found)
		charge_stacks(suspects, suspect, ts_usec);
	if (suspects->found.count == 0)
		charge_nobody(suspects, rise->bytes, ts_usec);
	watch_only_the_charged(suspects);
}
