/* Notes each callback that keeps an event loop from all others for long, and what it did. */
#include "base/clock.h"
#include "record/source/sampler.h"
#include "record/stack/majority.h"
#include "target/kernel.h"

#define PERIOD_NSEC (4 * NSEC_PER_MSEC)
#define SHORTEST_BLOCK_NSEC (50 * NSEC_PER_MSEC)

enum { PAUSE_FACTOR = 30 }; /* times the work */

struct loop_step {
	struct thread_key thread;
	uint64_t step;
	int64_t start_nsec;
	int64_t seen_nsec;
	bool was_cut; /* its start is in an earlier run */
	struct activity_tally tally;
};

struct loop_blocks_source {
	struct source source;
	ARRAY(struct loop_step) steps;
	busy_loop_list busy;
	int64_t previous_nsec;
};

/* A step began or ended somewhere between two looks. */
static int64_t half_gap_nsec(const struct loop_blocks_source *blocks)
{
	return MIN(blocks->source.sampler->now_nsec - blocks->previous_nsec, 2 * PERIOD_NSEC) / 2;
}

static struct loop_step *find_step(struct loop_blocks_source *blocks, const struct thread *thread,
				   uint64_t number)
{
	array_for_each (step, &blocks->steps)
		if (step->thread.tid == thread->files.tid && step->step == number)
			return step;
	struct loop_step *step = array_append(&blocks->steps);
	*step = (struct loop_step){thread_key(thread), number,
				   .start_nsec = blocks->source.sampler->now_nsec -
						 half_gap_nsec(blocks)};
	return step;
}

/* Outside wall mode, a thread's own samples leave out where it waits. */
static struct raw_activity activity_of(struct sampler *sampler, struct thread *thread)
{
	struct raw_activity activity = sampler_account(sampler, thread)->latest.activity;
	if (sampler->config.weighting == WEIGH_ELAPSED_TIME)
		return activity;
	struct capture capture =
		capture_runtime_alone(&sampler->builder, thread, sampler->now_nsec, false);
	const struct raw_stack *stack = capture.runtime.result == COPY_TAKEN
						? stack_build(&sampler->builder, &capture).stack
						: activity.stack;
	return thread_read_state(thread) == THREAD_WAITING ? waiting_in(stack, NO_SYSCALL)
							   : running_in(stack);
}

static void look_at(struct loop_blocks_source *blocks, struct process *process)
{
	struct sampler *sampler = blocks->source.sampler;
	struct runtime_set *runtimes = sampler_runtimes(sampler, process);
	blocks->busy.count = 0;
	for (size_t place = 0; runtimes && place < runtime_set_size(runtimes); place++) {
		struct runtime *runtime = runtime_set_at(runtimes, place);
		if (runtime && runtime->ops->list_busy_loops)
			runtime->ops->list_busy_loops(runtime, &blocks->busy);
	}
	array_for_each (loop, &blocks->busy) {
		struct thread *thread = process_table_find_thread(
			&sampler->table, runtime_set_outer_id(runtimes, loop->inner_tid));
		if (!thread || thread->process != process)
			continue;
		struct loop_step *step = find_step(blocks, thread, loop->step);
		/* At first, the thread's latest sample may be from before the step. */
		struct raw_activity activity =
			step->seen_nsec ? activity_of(sampler, thread) : running_in(NULL);
		if (activity.stack)
			activity_tally_add(&step->tally, activity);
		step->seen_nsec = sampler->now_nsec;
	}
}

/* Returns false if it is too short for a block. */
static bool write_block(struct sampler *sampler, const struct loop_step *step, int64_t end_nsec)
{
	if ((end_nsec - step->start_nsec < SHORTEST_BLOCK_NSEC && !step->was_cut) ||
	    step->tally.total == 0)
		return false;
	struct raw_activity activity =
		activity_tally_majority(&step->tally, &sampler->buffer.stacks);
	activity.thread = step->thread;
	sample_buffer_add_loop_block(&sampler->buffer, step->start_nsec, end_nsec, activity);
	return true;
}

static void end_steps_before(struct loop_blocks_source *blocks, int64_t nsec)
{
	for (size_t i = blocks->steps.count; i-- > 0;) {
		struct loop_step *step = &blocks->steps.items[i];
		if (step->seen_nsec >= nsec)
			continue;
		write_block(blocks->source.sampler, step, step->seen_nsec + half_gap_nsec(blocks));
		activity_tally_deinit(&step->tally);
		array_swap_remove(&blocks->steps, i);
	}
}

static bool has_step(const struct loop_blocks_source *blocks, const struct process *process)
{
	array_for_each (step, &blocks->steps)
		if (step->thread.pid == process->pid)
			return true;
	return false;
}

static void work(struct source *source)
{
	struct loop_blocks_source *blocks = (struct loop_blocks_source *)source;
	struct sampler *sampler = source->sampler;
	int64_t start_nsec = kernel_now();
	array_for_each (process, &sampler->table.processes)
		if (!(*process)->is_idle || has_step(blocks, *process))
			look_at(blocks, *process);
	end_steps_before(blocks, sampler->now_nsec);
	blocks->previous_nsec = sampler->now_nsec;
	source->due_nsec =
		start_nsec + MAX(PERIOD_NSEC, PAUSE_FACTOR * (kernel_now() - start_nsec));
}

/* Each run has its part of a block. */
static void end_run(struct source *source)
{
	array_for_each (step, &((struct loop_blocks_source *)source)->steps) {
		if (write_block(source->sampler, step, source->sampler->now_nsec)) {
			activity_tally_deinit(&step->tally);
			step->start_nsec = source->sampler->now_nsec;
			step->was_cut = true;
		}
	}
}

static void finish(struct source *source)
{
	end_steps_before((struct loop_blocks_source *)source, INT64_MAX);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->samples_tasks && config->tick_scope != TICK_SNAPSHOT;
}

static void init(struct source *source)
{
	source->due_nsec = 0;
	source->patience_nsec = PERIOD_NSEC / 2;
}

static void deinit(struct source *source)
{
	struct loop_blocks_source *blocks = (struct loop_blocks_source *)source;
	array_deinit(&blocks->steps);
	array_deinit(&blocks->busy);
}

const struct source_ops loop_blocks_source = {
	.size = sizeof(struct loop_blocks_source),
	.is_wanted = is_wanted,
	.init = init,
	.work = work,
	.end_run = end_run,
	.finish = finish,
	.deinit = deinit,
};
