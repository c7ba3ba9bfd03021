/*
 * Reads what the kernel has charged to each process. A parent's totals include every child that it
 * has collected (wait_task_zombie), so what the recorded children leave unexplained is the cost of
 * those that ended unseen.
 */
#include "record/account/process_time.h"
#include "record/source/sampler.h"
#include "target/process_stat.h"

#include <sys/sysinfo.h>

/* What can have been used unseen before the latest reading, by a child that was itself seen. */
#define LONGEST_UNSEEN_NSEC (2 * NSEC_PER_SEC)

#define UNSEEN_NSEC_A_CHILD (200 * NSEC_PER_USEC)

static const enum stat_kind stat_kinds[USAGE_KINDS] = {
	[USAGE_USER_USEC] = STAT_USER_USEC,
	[USAGE_SYSTEM_USEC] = STAT_SYSTEM_USEC,
	[USAGE_MINOR_FAULTS] = STAT_MINOR_FAULTS,
	[USAGE_MAJOR_FAULTS] = STAT_MAJOR_FAULTS,
};

/* What has been counted. The samples' CPU time is known more exactly than the stats' is. */
struct counted {
	struct resource_usage usage;
	int64_t cpu_nsec;
};

struct process_usage {
	struct resource_usage own;
	struct counted children; /* that have ended */
	bool has_postponed;	 /* counting those */
	int64_t read_cpu_nsec;	 /* the process's, when these were read */
};

struct usage_source {
	struct source source;
	struct process_part part;
	int cpus;
};

static void add(struct counted *sum, const struct counted *part)
{
	for (int kind = 0; kind < USAGE_KINDS; kind++)
		sum->usage.totals[kind] += part->usage.totals[kind];
	sum->cpu_nsec += part->cpu_nsec;
}

static struct counted counted_of(const struct resource_usage *usage)
{
	return (struct counted){*usage, resource_usage_cpu_usec(usage) * NSEC_PER_USEC};
}

/* Of the process itself, without its children. */
static struct counted own_share(const struct usage_source *usage, const struct process *process)
{
	const struct process_usage *state = process_part(process, usage->part);
	return (struct counted){
		state->own,
		sampler_process_account(usage->source.sampler, process)->explained_nsec};
}

static void add_share(const struct usage_source *usage, const struct process *process,
		      struct counted *sum)
{
	const struct process_usage *state = process_part(process, usage->part);
	struct counted own = own_share(usage, process);
	add(sum, &own);
	add(sum, &state->children);
}

/* A child may have been collected before sprof has noticed its end. */
static void add_collected_children(const struct usage_source *usage, const struct process *process,
				   struct counted *sum)
{
	AUTO_ARRAY ARRAY(const struct process *) parents = {0};
	array_push(&parents, process);
	while (parents.count > 0) {
		const struct process *parent = parents.items[--parents.count];
		array_for_each (child, &parent->children) {
			if (process_read_cpu_nsec(*child) < 0) {
				add_share(usage, *child, sum);
				array_push(&parents, *child);
			}
		}
	}
}

/* What `total` has beyond `known`. A total is never taken back. */
static struct counted excess_of(const struct counted *total, const struct counted *known)
{
	struct counted excess = {.cpu_nsec = MAX(total->cpu_nsec - known->cpu_nsec, 0)};
	for (int kind = 0; kind < USAGE_KINDS; kind++)
		excess.usage.totals[kind] =
			MAX(total->usage.totals[kind] - known->usage.totals[kind], 0);
	return excess;
}

static void count(struct sampler *sampler, const struct resource_usage *usage)
{
	for (int kind = 0; kind < USAGE_KINDS; kind++)
		sampler_count(sampler, stat_kinds[kind], (uint64_t)usage->totals[kind]);
}

/* More than the CPUs could have done is the whole life of an older child that is not recorded. */
static bool is_possible(const struct usage_source *usage, int64_t cpu_nsec)
{
	const struct sampler *sampler = usage->source.sampler;
	int64_t previous_nsec = sampler->time.previous_tick.nsec;
	int64_t gap_nsec = previous_nsec ? sampler->now_nsec - previous_nsec : 0;
	return cpu_nsec / usage->cpus <= LONGEST_UNSEEN_NSEC + gap_nsec;
}

/* `known` is any part of the total that is not the children's. */
static void count_children(struct usage_source *usage, struct process *process,
			   const struct resource_usage *total, struct counted known)
{
	struct sampler *sampler = usage->source.sampler;
	struct process_usage *state = process_part(process, usage->part);
	struct counted charged = counted_of(total);
	add(&known, &state->children);
	add_collected_children(usage, process, &known);
	struct counted unseen = excess_of(&charged, &known);
	add(&state->children, &unseen);
	bool are_ours = sampler->config.follows_children ||
			(process->is_matched && !process->has_other_children &&
			 is_possible(usage, unseen.cpu_nsec));
	if (!are_ours)
		return;
	count(sampler, &unseen.usage);
	process_account_add_children(&sampler->time, sampler_process_account(sampler, process),
				     unseen.cpu_nsec);
}

static void read_usage(struct usage_source *usage, struct process *process, bool is_last)
{
	struct sampler *sampler = usage->source.sampler;
	struct process_usage *state = process_part(process, usage->part);
	struct process_stat stat;
	if (process->is_dropped || !process_stat_read(process->pid, &stat))
		return;
	struct counted now = {stat.own, 0}, before = {state->own, 0},
		       more = excess_of(&now, &before);
	count(sampler, &more.usage);
	add(&before, &more);
	state->own = before.usage;

	/* Looking at each child must be worth it. */
	int64_t unseen_nsec = counted_of(&stat.children).cpu_nsec - state->children.cpu_nsec;
	state->has_postponed = !is_last && process->children.count > 0 &&
			       unseen_nsec < (int64_t)process->children.count * UNSEEN_NSEC_A_CHILD;
	if (!state->has_postponed)
		count_children(usage, process, &stat.children, (struct counted){0});
	if (stat.ignores_children && process->children.count > 0)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "children_ignored",
			"%d (%s) ignores SIGCHLD, so the kernel keeps no total of its "
			"children; what they use after their last sample or reading is not counted",
			process->pid, program_name(process));
}

static void begin(struct usage_source *usage, const struct process *process)
{
	struct process_usage *state = process_part(process, usage->part);
	struct process_stat stat;
	if (process_stat_read(process->pid, &stat))
		*state = (struct process_usage){.own = stat.own,
						.children = counted_of(&stat.children)};
}

static void end(struct usage_source *usage, struct process *process)
{
	const struct sampler_config *config = &usage->source.sampler->config;
	struct resource_usage total;
	read_usage(usage, process, true);
	if (config->is_launched && process->pid == config->target_pid &&
	    process_read_final_usage(process->pid, &total))
		count_children(usage, process, &total, own_share(usage, process));
	if (process->parent) {
		struct process_usage *parent = process_part(process->parent, usage->part);
		add_share(usage, process, &parent->children);
	}
}

static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == PROCESS_ADDED && !event->born_nsec)
		begin((struct usage_source *)source, event->process);
	else if (event->kind == PROCESS_ENDED)
		end((struct usage_source *)source, event->process);
}

/* Collecting a child takes CPU time too. */
static void refresh(struct source *source, struct process *process)
{
	struct usage_source *usage = (struct usage_source *)source;
	struct process_usage *state = process_part(process, usage->part);
	int64_t cpu_nsec = process_read_cpu_nsec(process);
	if (cpu_nsec != state->read_cpu_nsec)
		read_usage(usage, process, false);
	state->read_cpu_nsec = cpu_nsec;
}

static void finish(struct source *source)
{
	struct usage_source *usage = (struct usage_source *)source;
	array_for_each (process, &source->sampler->table.processes) {
		const struct process_usage *state = process_part(*process, usage->part);
		if (!(*process)->is_idle || state->has_postponed)
			read_usage(usage, *process, true);
	}
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tick_scope != TICK_SNAPSHOT;
}

static void init(struct source *source)
{
	struct usage_source *usage = (struct usage_source *)source;
	usage->part = process_table_add_process_part(&source->sampler->table,
						     sizeof(struct process_usage));
	usage->cpus = get_nprocs();
}

const struct source_ops usage_source = {
	.size = sizeof(struct usage_source),
	.is_wanted = is_wanted,
	.init = init,
	.refresh = refresh,
	.handle_event = handle_event,
	.finish = finish,
};
