#include "analysis/recordings.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <string.h>

/* The wall clock may drift against the one that times a run. */
#define TOLERANCE_USEC (100 * USEC_PER_MSEC)

void recordings_deinit(struct recordings *recordings)
{
	interner_deinit(&recordings->processes);
	array_deinit(&recordings->last_runs);
}

static struct last_run *last_run_of_process(struct recordings *recordings, const struct run *run)
{
	AUTO_FREE char *selector = run->pid ? xstrdup("") : joined_words(&run->command);
	AUTO_FREE char *key = xasprintf("%d %s %s", run->pid, run->host ? run->host : "", selector);
	uint32_t id = interner_add(&recordings->processes, key, strlen(key));
	array_extend(&recordings->last_runs, (size_t)id + 1);
	return &recordings->last_runs.items[id];
}

static bool continues(const struct run *run, const struct last_run *last)
{
	return (run->pid || run->command.count) && last->start_unix_usec &&
	       run->start_unix_usec > last->start_unix_usec &&
	       llabs(run->start_unix_usec - last->end_unix_usec) <= TOLERANCE_USEC;
}

struct placement recordings_begin_run(struct recordings *recordings, const struct run *run)
{
	struct last_run *last = last_run_of_process(recordings, run);
	if (!continues(run, last))
		return (struct placement){.recording = recordings->count++};

	struct placement placement = last->placement;
	placement.offset_usec += run->start_unix_usec - last->start_unix_usec;
	*last = (struct last_run){0};
	return placement;
}

void recordings_end_run(struct recordings *recordings, const struct run *run,
			struct placement placement)
{
	*last_run_of_process(recordings, run) = (struct last_run){
		.placement = placement,
		.start_unix_usec = run->start_unix_usec,
		.end_unix_usec = run->start_unix_usec + run->ending.duration_usec,
	};
}
