/* Polls, at each tick, only the thread of each process that holds its runtime's global lock. */
#include "base/clock.h"
#include "record/source/poll.h"

#define STARTUP_NSEC (2 * NSEC_PER_SEC)

struct gil_source {
	struct source source;
	struct poll_source *poll;
	bool saw_gil;
};

static enum gil_state read_gil(struct gil_source *gil, struct process *process, pid_t *holder)
{
	struct thread *thread = process_any_thread(process);
	if (!thread || !sampler_prepare(gil->source.sampler, thread))
		return GIL_UNKNOWN;
	enum gil_state state = runtime_set_gil(process->program.runtimes, holder);
	gil->saw_gil |= state == GIL_PRESENT;
	return state;
}

static void poll_holder(struct gil_source *gil, struct process *process, int64_t slots)
{
	struct sampler *sampler = gil->source.sampler;
	pid_t holder = 0;
	if (read_gil(gil, process, &holder) == GIL_NONE && !gil->saw_gil &&
	    sampler->config.target_pid)
		diagnostics_fail(
			&sampler->buffer.diagnostics, "no_gil",
			"process %d is a free-threaded Python and has no GIL; use --mode cpu",
			process->pid);

	struct thread *thread = process_table_find_thread(&sampler->table, holder);
	if (thread) {
		thread_account_note_gil(sampler_account(sampler, thread), slots);
		poll_thread_in_tick(gil->poll, thread);
	}
}

static void tick(struct source *source, int64_t slots)
{
	struct gil_source *gil = (struct gil_source *)source;
	struct sampler *sampler = source->sampler;
	/* Nothing tells who held the lock during a suspension. */
	if (time_accounting_has_just_resumed(&sampler->time))
		slots = 1;
	array_for_each (process, &sampler->table.processes)
		poll_holder(gil, *process, slots);
	if (!gil->saw_gil && sampler->now_nsec - sampler->time.start_nsec > STARTUP_NSEC)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "no_gil_yet",
			"no Python or Ruby has started yet, so --mode gil counts nothing");
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tick_scope == TICK_GIL_HOLDERS;
}

/* A launched command may start its interpreter later, and a selector may match one later. */
static bool start(struct source *source, struct error *error)
{
	struct gil_source *gil = (struct gil_source *)source;
	const struct sampler *sampler = source->sampler;
	gil->poll = poll_source_of(sampler);
	if (sampler->config.is_launched || !sampler->config.target_pid)
		return true;
	pid_t holder;
	array_for_each (process, &sampler->table.processes)
		read_gil(gil, *process, &holder);
	return gil->saw_gil ||
	       error_set(error,
			 "process %d runs no Python or Ruby with a GIL, so --mode gil has "
			 "nothing to count; use --mode cpu",
			 sampler->config.target_pid);
}

static void finish(struct source *source)
{
	if (!((struct gil_source *)source)->saw_gil)
		diagnostics_fail(&source->sampler->buffer.diagnostics, "no_gil",
				 "%s ran no Python or Ruby with a GIL, so --mode gil had nothing "
				 "to count; use --mode cpu",
				 source->sampler->config.is_launched ? "the command"
								     : "the processes");
}

const struct source_ops gil_source = {
	.size = sizeof(struct gil_source),
	.is_wanted = is_wanted,
	.start = start,
	.tick = tick,
	.finish = finish,
};
