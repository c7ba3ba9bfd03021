#include "analysis/idle_threads.h"

#include "analysis/waits.h"
#include "base/alloc.h"
#include "base/cleanup.h"

/* A thread runs a little as it starts, and a timer may wake it. */
enum { SAMPLES_AT_START = 3, WAITING_PER_RUNNING = 500, WAITING_PER_REST = 20 };

struct thread_time {
	uint64_t all;
	uint64_t on_cpu;
	uint64_t longest_wait; /* with one stack */
};

static bool only_idled(const struct profile *profile, const struct thread_time *time)
{
	uint64_t wait = time->longest_wait;
	return wait && wait >= (uint64_t)(profile->end_usec - profile->start_usec) / 2 &&
	       time->all - wait <= wait / WAITING_PER_REST &&
	       time->on_cpu <= MAX(SAMPLES_AT_START * (uint64_t)profile->interval_usec,
				   wait / WAITING_PER_RUNNING);
}

/* To wait for a lock that another holds is to be kept from work, however long it takes. */
static bool may_idle(const struct profile *profile, const struct activity *activity)
{
	return phase_of(activity) == PHASE_WAITING &&
	       wait_kind_of(profile_string(profile, activity->waits_on)) != WAIT_OWNED_LOCK;
}

bool *find_idle_threads(const struct profile *profile)
{
	size_t size = (size_t)table_count(&profile->threads) + 1;
	bool *idle = xcalloc(size, sizeof *idle);
	if (profile->mode != MODE_WALL || profile->view.metric != METRIC_SAMPLES)
		return idle;
	AUTO_FREE struct thread_time *times = xcalloc(size, sizeof *times);
	AUTO(table_deinit) struct table waits = TABLE_OF(uint64_t);
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		struct thread_time *time = &times[entry->activity.thread];
		uint64_t usec = entry->costs[METRIC_SAMPLES].amount;
		time->all += usec;
		time->on_cpu += phase_of(&entry->activity) == PHASE_CPU ? usec : 0;
		if (!may_idle(profile, &entry->activity))
			continue;
		if (profile->names_waits) {
			struct activity key = entry->activity;
			key.waits_on = 0;
			usec = *(uint64_t *)table_at(&waits, &key, sizeof key) += usec;
		}
		time->longest_wait = MAX(time->longest_wait, usec);
	}
	bool any_worked = false;
	for (size_t id = 1; id < size; id++)
		any_worked |= times[id].all && !only_idled(profile, &times[id]);
	for (size_t id = 1; any_worked && id < size; id++)
		idle[id] = only_idled(profile, &times[id]);
	return idle;
}
