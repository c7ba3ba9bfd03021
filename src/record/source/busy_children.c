/* Suggests --children where a process is idle and its descendants, which are not recorded, work. */
#include "base/cleanup.h"
#include "record/source/sampler.h"
#include "target/process_stat.h"
#include "target/procfs.h"

enum {
	MOST_THREADS = 64, /* of each process, whose children are listed */
	MOST_DESCENDANTS = 1024,
	TIME_DIVISOR = 1000, /* looking may take 0.1% of the time */
	TIMES_BUSIER = 4,
	LEAST_SHARE_DIVISOR = 20, /* of one CPU */
};

#define LEAST_CPU_NSEC (30 * NSEC_PER_MSEC)
#define LONGEST_GAP_NSEC (5 * NSEC_PER_SEC)

struct reading {
	int64_t nsec; /* 0 before the first */
	int64_t own_nsec;
	int64_t descendants_nsec;
	int64_t due_nsec;
};

struct busy_children_source {
	struct source source;
	struct process_part part;
	bool has_told;
};

static void add_children(pid_list *pids, pid_t pid)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", pid);
	for (size_t i = 0; i < MIN(tids.count, MOST_THREADS); i++) {
		AUTO_FREE char *text = procfs_read(NULL, "%d/task/%d/children", pid, tids.items[i]);
		char *next = text;
		for (pid_t child; text && pids->count < MOST_DESCENDANTS &&
				  (child = (pid_t)strtol(next, &next, 10));)
			array_push(pids, child);
	}
}

/* Ended ones count too, so the sum does not fall when one is collected. */
static int64_t read_descendants_nsec(const struct process_table *table, pid_t root)
{
	AUTO_ARRAY pid_list pids = {0};
	array_push(&pids, root);
	int64_t usec = 0;
	for (size_t i = 0; i < pids.count; i++) {
		pid_t pid = pids.items[i];
		struct process_stat stat;
		bool is_other = pid != root;
		if (pid == getpid() || (is_other && process_table_find(table, pid)) ||
		    !process_stat_read(pid, &stat))
			continue;
		usec += resource_usage_cpu_usec(&stat.children) +
			(is_other ? resource_usage_cpu_usec(&stat.own) : 0);
		add_children(&pids, pid);
	}
	return usec * NSEC_PER_USEC;
}

static void look(struct busy_children_source *busy, const struct process *process)
{
	struct sampler *sampler = busy->source.sampler;
	struct reading *last = process_part(process, busy->part);
	struct reading now = {.nsec = kernel_now(), .own_nsec = process_read_cpu_nsec(process)};
	now.descendants_nsec = read_descendants_nsec(&sampler->table, process->pid);
	/* The first answer should come soon, whatever it costs. */
	int64_t age_nsec = now.nsec - sampler->time.start_nsec;
	int64_t pause_nsec = last->nsec ? (kernel_now() - now.nsec) * TIME_DIVISOR : 0;
	now.due_nsec = now.nsec + MAX(MIN(age_nsec, LONGEST_GAP_NSEC), pause_nsec);

	int64_t elapsed_nsec = now.nsec - last->nsec;
	int64_t theirs_nsec = now.descendants_nsec - last->descendants_nsec;
	if (last->nsec && theirs_nsec >= MAX(LEAST_CPU_NSEC, elapsed_nsec / LEAST_SHARE_DIVISOR) &&
	    theirs_nsec > TIMES_BUSIER * (now.own_nsec - last->own_nsec)) {
		busy->has_told = true;
		diagnostics_notice(
			&sampler->buffer.diagnostics, "busy_children",
			"%d (%s) does little itself, but its child processes are busy and "
			"are not sampled; add --children",
			process->pid, program_name(process));
	}
	*last = now;
}

static void refresh(struct source *source, struct process *process)
{
	struct busy_children_source *busy = (struct busy_children_source *)source;
	const struct reading *last = process_part(process, busy->part);
	if (!busy->has_told && source->sampler->now_nsec >= last->due_nsec)
		look(busy, process);
}

static void finish(struct source *source)
{
	struct busy_children_source *busy = (struct busy_children_source *)source;
	array_for_each (process, &source->sampler->table.active)
		if (!busy->has_told)
			look(busy, *process);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->suggests_children;
}

static void init(struct source *source)
{
	((struct busy_children_source *)source)->part =
		process_table_add_process_part(&source->sampler->table, sizeof(struct reading));
}

const struct source_ops busy_children_source = {
	.size = sizeof(struct busy_children_source),
	.is_wanted = is_wanted,
	.init = init,
	.refresh = refresh,
	.finish = finish,
};
