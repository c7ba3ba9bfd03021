/* Counts the periods in which a busy process's cgroup, or one above it, used up its CPU limit. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "record/source/sampler.h"

#include <inttypes.h>
#include <string.h>

#define LIMITED_GAP_NSEC (200 * NSEC_PER_MSEC)
#define UNLIMITED_GAP_NSEC NSEC_PER_SEC
#define FORGET_NSEC (5 * NSEC_PER_SEC)

/* A burst that meets the limit now and then is no reason for a notice. */
enum { LEAST_THROTTLED_PERIODS = 3, PERIODS_PER_THROTTLED = 20 };

struct watched_cgroup {
	char *path;
	char *folder; /* or NULL */
	struct cpu_throttling first;
	struct cpu_throttling latest;
	int64_t used_nsec;
	int64_t due_nsec;
	bool was_told;
};

struct throttling_source {
	struct source source;
	struct process_part part; /* the CPU time that the process had at its last refresh */
	ARRAY(struct watched_cgroup) cgroups;
};

static void read_cgroup(struct sampler *sampler, struct watched_cgroup *cgroup)
{
	struct cpu_throttling now = cgroup_read_throttling(cgroup->folder), then = cgroup->latest;
	cgroup->due_nsec =
		sampler->now_nsec + (now.periods ? LIMITED_GAP_NSEC : UNLIMITED_GAP_NSEC);
	cgroup->latest = now;
	/* A service that restarts gets a new cgroup of the same name. */
	if (now.periods < then.periods) {
		cgroup->first = now;
		return;
	}
	sampler_count(sampler, STAT_THROTTLED_PERIODS,
		      (uint64_t)MAX(now.throttled_periods - then.throttled_periods, 0));
	sampler_count(sampler, STAT_THROTTLED_USEC,
		      (uint64_t)MAX(now.throttled_usec - then.throttled_usec, 0));

	int64_t periods = now.periods - cgroup->first.periods;
	int64_t throttled = now.throttled_periods - cgroup->first.throttled_periods;
	if (cgroup->was_told || throttled < LEAST_THROTTLED_PERIODS ||
	    throttled * PERIODS_PER_THROTTLED < periods)
		return;
	cgroup->was_told = true;
	diagnostics_notice_again(
		&sampler->buffer.diagnostics, "throttled",
		"cgroup %s is throttled: it used up its CPU limit in %" PRId64 " of %" PRId64
		" periods so far, and its threads were queued until "
		"the next; raise the limit (cpu.max, cpu.cfs_quota_us or CPUQuota=)",
		cgroup->path, throttled, periods);
}

static void watch(struct throttling_source *throttling, const char *path)
{
	struct sampler *sampler = throttling->source.sampler;
	array_for_each (cgroup, &throttling->cgroups) {
		if (strcmp(cgroup->path, path) == 0) {
			cgroup->used_nsec = sampler->now_nsec;
			if (cgroup->folder && sampler->now_nsec >= cgroup->due_nsec)
				read_cgroup(sampler, cgroup);
			return;
		}
	}
	struct watched_cgroup added = {xstrdup(path), cgroup_cpu_folder(path),
				       .used_nsec = sampler->now_nsec};
	if (added.folder)
		added.first = added.latest = cgroup_read_throttling(added.folder);
	array_push(&throttling->cgroups, added);
}

static void forget_unused(struct throttling_source *throttling, int64_t since_nsec)
{
	for (size_t i = throttling->cgroups.count; i-- > 0;) {
		struct watched_cgroup *cgroup = &throttling->cgroups.items[i];
		if (cgroup->used_nsec < since_nsec) {
			free(cgroup->path);
			free(cgroup->folder);
			array_swap_remove(&throttling->cgroups, i);
		}
	}
}

/* In a cgroup namespace, the root can have a limit too. */
static void refresh(struct source *source, struct process *process)
{
	struct throttling_source *throttling = (struct throttling_source *)source;
	int64_t *known_nsec = process_part(process, throttling->part);
	int64_t cpu_nsec = process_read_cpu_nsec(process);
	if (cpu_nsec == *known_nsec || !process->title.cgroups.cpu)
		return;
	*known_nsec = cpu_nsec;
	forget_unused(throttling, source->sampler->now_nsec - FORGET_NSEC);
	AUTO_FREE char *path = xstrdup(process->title.cgroups.cpu);
	for (char *slash; path[1] && (slash = strrchr(path, '/')); slash[slash == path] = '\0')
		watch(throttling, path);
	watch(throttling, "/");
}

static void restate(struct source *source)
{
	array_for_each (cgroup, &((struct throttling_source *)source)->cgroups) {
		cgroup->first = cgroup->latest;
		cgroup->was_told = false;
	}
}

static void finish(struct source *source)
{
	array_for_each (cgroup, &((struct throttling_source *)source)->cgroups)
		if (cgroup->folder)
			read_cgroup(source->sampler, cgroup);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tick_scope != TICK_SNAPSHOT;
}

static void init(struct source *source)
{
	((struct throttling_source *)source)->part =
		process_table_add_process_part(&source->sampler->table, sizeof(int64_t));
}

static void deinit(struct source *source)
{
	struct throttling_source *throttling = (struct throttling_source *)source;
	forget_unused(throttling, INT64_MAX);
	array_deinit(&throttling->cgroups);
}

const struct source_ops throttling_source = {
	.size = sizeof(struct throttling_source),
	.is_wanted = is_wanted,
	.init = init,
	.refresh = refresh,
	.restate = restate,
	.finish = finish,
	.deinit = deinit,
};
