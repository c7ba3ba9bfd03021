/* Samples tasks while the process runs on, as often as a share of one CPU allows. */
#include "base/clock.h"
#include "base/hash.h"
#include "record/source/sampler.h"
#include "record/source/task_choice.h"
#include "record/stack/task_stacks.h"
#include "target/kernel.h"

enum { PAUSE_FACTOR = 11 }; /* times the work, so that it takes a twelfth of a CPU at most */

/* Threads are not polled meanwhile. */
#define LONGEST_WORK_NSEC NSEC_PER_MSEC
#define PATIENCE_NSEC (2 * NSEC_PER_MSEC)
/* No reading stands for a gap that is this much longer than planned. */
#define SUSPENSION_NSEC (250 * NSEC_PER_MSEC)

struct tasks_source {
	struct source source;
	struct process_part part;
	struct task_stacks stacks;
	chosen_task_list chosen;
	struct random random;
	size_t next_process;
	int64_t resumed_slot; /* the latest suspension ended here */
};

struct process_tasks {
	ARRAY(struct task_choice) choices; /* by the runtime's place */
	uint64_t execs;
	int64_t slots; /* that had passed when it was last sampled */
};

static void process_tasks_deinit(struct process_tasks *tasks)
{
	array_for_each (choice, &tasks->choices)
		task_choice_deinit(choice);
	array_deinit(&tasks->choices);
}

static uint64_t fingerprint_of(const struct task_sample *sample)
{
	if (sample->result == TASK_ABSENT)
		return 0;
	return hash_bytes(&sample->activity, sizeof sample->activity) | 1;
}

static void sample_runtime(struct tasks_source *tasks, struct task_choice *choice, uint64_t slots,
			   bool is_after_gap)
{
	struct sampler *sampler = tasks->source.sampler;
	struct runtime *runtime = tasks->stacks.runtime;
	const struct task_listing *listing = runtime->ops->list_tasks(runtime, TASKS_QUICK);
	sampler_count(sampler, STAT_TASK_SUBSETS,
		      !task_choice_choose(choice, listing, runtime->memory, slots, &tasks->chosen));
	array_for_each (chosen, &tasks->chosen) {
		struct task_sample sample = task_stacks_sample(&tasks->stacks, chosen->address);
		task_choice_note(choice, chosen->address, fingerprint_of(&sample));
		if (!sample.is_counted)
			continue;
		if (is_after_gap)
			sample.activity.stack =
				stack_table_marker(&sampler->buffer.stacks, BETWEEN_SAMPLES, false);
		sample_buffer_add_task_samples(&sampler->buffer, &sample.activity, chosen->samples);
	}
}

static void sample_process(struct tasks_source *tasks, struct process *process)
{
	struct sampler *sampler = tasks->source.sampler;
	struct process_tasks *known = process_part(process, tasks->part);
	int64_t last_slots = known->slots;
	known->slots = slots_passed(&sampler->time, kernel_now());
	struct runtime_set *runtimes =
		known->slots > last_slots ? sampler_runtimes(sampler, process) : NULL;
	if (!runtimes)
		return;
	if (known->execs != process->program.execs)
		process_tasks_deinit(known);
	known->execs = process->program.execs;
	array_extend(&known->choices, runtime_set_size(runtimes));
	for (size_t place = 0; place < known->choices.count; place++) {
		struct runtime *runtime = runtime_set_at(runtimes, place);
		struct task_choice *choice = &known->choices.items[place];
		if (!runtime || !runtime->ops->list_tasks) {
			task_choice_deinit(choice);
			continue;
		}
		task_stacks_begin(&tasks->stacks, runtimes, runtime);
		sample_runtime(tasks, choice, (uint64_t)(known->slots - last_slots),
			       last_slots < tasks->resumed_slot);
	}
}

static void work(struct source *source)
{
	struct tasks_source *tasks = (struct tasks_source *)source;
	struct sampler *sampler = source->sampler;
	const process_list *processes = &sampler->table.processes;
	int64_t start_nsec = kernel_now(), now_nsec = start_nsec;
	int64_t cpu_nsec = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID);
	if (start_nsec - MAX(source->due_nsec, sampler->time.start_nsec) >= SUSPENSION_NSEC)
		tasks->resumed_slot = slots_passed(&sampler->time, start_nsec);
	for (size_t done = 0; done < processes->count && now_nsec - start_nsec < LONGEST_WORK_NSEC;
	     done++) {
		sample_process(tasks, processes->items[tasks->next_process++ % processes->count]);
		now_nsec = kernel_now();
	}
	/* Time spent queued for a CPU would lengthen the gaps just when they are long anyway. */
	cpu_nsec = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID) - cpu_nsec;
	/* A fixed period could keep step with the program. */
	uint64_t pause_nsec = (uint64_t)MAX(sampler->config.interval_nsec, PAUSE_FACTOR * cpu_nsec);
	source->due_nsec =
		now_nsec + (int64_t)(pause_nsec / 2 + random_below(&tasks->random, pause_nsec));
}

static void handle_event(struct source *source, const struct process_event *event)
{
	const struct time_accounting *time = &source->sampler->time;
	struct process_tasks *known =
		process_part(event->process, ((struct tasks_source *)source)->part);
	if (event->kind == PROCESS_ADDED && time->start_nsec)
		known->slots = slots_passed(time, event->born_nsec ?: kernel_now());
	else if (event->kind == PROCESS_REMOVED)
		process_tasks_deinit(known);
}

static void finish(struct source *source)
{
	array_for_each (process, &source->sampler->table.processes)
		sample_process((struct tasks_source *)source, *process);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->samples_tasks && config->tick_scope != TICK_SNAPSHOT;
}

static void init(struct source *source)
{
	struct tasks_source *tasks = (struct tasks_source *)source;
	struct sampler *sampler = source->sampler;
	tasks->part = process_table_add_process_part(&sampler->table, sizeof(struct process_tasks));
	tasks->stacks =
		(struct task_stacks){&sampler->buffer, sampler_latest_stack, .context = sampler};
	tasks->random = kernel_random();
	source->due_nsec = 0;
	source->patience_nsec = PATIENCE_NSEC;
}

static void deinit(struct source *source)
{
	struct tasks_source *tasks = (struct tasks_source *)source;
	task_stacks_deinit(&tasks->stacks);
	array_deinit(&tasks->chosen);
}

const struct source_ops tasks_source = {
	.size = sizeof(struct tasks_source),
	.is_wanted = is_wanted,
	.init = init,
	.work = work,
	.handle_event = handle_event,
	.finish = finish,
	.deinit = deinit,
};
