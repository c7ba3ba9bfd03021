/* Suggests --tasks where tasks wait, since no thread's stack shows them. */
#include "base/clock.h"
#include "record/source/sampler.h"

#define LONGEST_GAP_NSEC (10 * NSEC_PER_SEC)

enum { MOST_READS = 64 };

struct unseen_tasks_source {
	struct source source;
	struct process_part part;
	struct task task;
	bool has_told;
};

struct next_look {
	int64_t first_nsec; /* of the process's first refresh */
	int64_t due_nsec;
};

/* Its kind, or NULL. The latest come first, since a runtime starts its own early. */
static const char *find_waiting_task(struct runtime *runtime, struct task *task)
{
	const address_list *tasks = &runtime->ops->list_tasks(runtime, TASKS_QUICK)->tasks;
	for (size_t i = 0; i < MIN(tasks->count, MOST_READS); i++) {
		*task = (struct task){.frames.frames = task->frames.frames};
		task->frames.frames.count = 0;
		if (runtime->ops->read_task(runtime, tasks->items[tasks->count - 1 - i], task) ==
			    TASK_READ &&
		    task->state == TASK_WAITING)
			return task->kind;
	}
	return NULL;
}

static void look(struct unseen_tasks_source *unseen, struct process *process)
{
	struct sampler *sampler = unseen->source.sampler;
	struct runtime_set *runtimes = sampler_runtimes(sampler, process);
	for (size_t place = 0; runtimes && place < runtime_set_size(runtimes); place++) {
		struct runtime *runtime = runtime_set_at(runtimes, place);
		const char *kind = runtime && runtime->ops->list_tasks
					   ? find_waiting_task(runtime, &unseen->task)
					   : NULL;
		if (!kind)
			continue;
		unseen->has_told = true;
		diagnostics_notice(
			&sampler->buffer.diagnostics, "unseen_tasks",
			"%d (%s) has waiting %ss, which no thread's stack shows; add --tasks",
			process->pid, program_name(process), kind);
	}
}

static void refresh(struct source *source, struct process *process)
{
	struct unseen_tasks_source *unseen = (struct unseen_tasks_source *)source;
	struct next_look *next = process_part(process, unseen->part);
	if (unseen->has_told || source->sampler->now_nsec < next->due_nsec)
		return;
	look(unseen, process);
	int64_t now_nsec = source->sampler->now_nsec;
	next->first_nsec = next->first_nsec ?: now_nsec;
	next->due_nsec = now_nsec + MIN((now_nsec - next->first_nsec) / 2, LONGEST_GAP_NSEC);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->finds_waits && !config->samples_tasks;
}

static void init(struct source *source)
{
	((struct unseen_tasks_source *)source)->part =
		process_table_add_process_part(&source->sampler->table, sizeof(struct next_look));
}

static void deinit(struct source *source)
{
	array_deinit(&((struct unseen_tasks_source *)source)->task.frames.frames);
}

const struct source_ops unseen_tasks_source = {
	.size = sizeof(struct unseen_tasks_source),
	.is_wanted = is_wanted,
	.init = init,
	.refresh = refresh,
	.deinit = deinit,
};
