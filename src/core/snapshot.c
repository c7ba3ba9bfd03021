#include "core/snapshot.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "core/call.h"
#include "core/command.h"
#include "core/locks.h"
#include "core/origin.h"
#include "core/source.h"
#include "core/stacks.h"
#include "record/stack/task_stacks.h"
#include "record/writer/writer_thread.h"

struct core_sampler {
	struct core_stacks stacks;
	struct core_locks locks;
	struct map stack_by_tid;
};

static struct thread_key key_of(const struct core_sampler *sampler, pid_t tid)
{
	return (struct thread_key){sampler->stacks.core->pid, tid};
}

/* A core has the kernel's name for the process, and none for its other threads. */
static void define_thread(struct core_sampler *sampler, pid_t tid)
{
	const struct core_file *core = sampler->stacks.core;
	const struct elf_prpsinfo *process = &core->notes.process;
	AUTO_FREE char *name = runtime_set_thread_name(sampler->stacks.runtimes, tid)
				       ?: xstrndup(process->pr_fname,
						   tid == core->pid ? sizeof process->pr_fname : 0);
	sample_buffer_define_thread(sampler->stacks.buffer, key_of(sampler, tid), name);
}

static void sample_thread(struct core_sampler *sampler, const struct core_thread *thread)
{
	struct blocked_call call;
	bool waits = interrupted_call(&thread->registers, sampler->stacks.memory, &call);
	const struct raw_stack *stack = core_stacks_build(&sampler->stacks, thread, waits);
	map_put(&sampler->stack_by_tid, (uint64_t)thread->tid, (void *)stack);
	if (waits)
		stack = core_locks_add(&sampler->locks, key_of(sampler, thread->tid), &call, stack);
	struct raw_activity activity = waits ? waiting_in(stack, call.number) : running_in(stack);
	activity.thread = key_of(sampler, thread->tid);
	sample_buffer_add_samples(sampler->stacks.buffer, &activity, 0, 1);
}

/* With several interpreters, the holders are given in turn. */
static void add_gil_holders(struct core_sampler *sampler)
{
	AUTO(map_deinit) struct map seen = {0};
	for (pid_t tid; runtime_set_gil(sampler->stacks.runtimes, &tid) == GIL_PRESENT && tid &&
			!map_get(&seen, (uint64_t)tid);) {
		map_put(&seen, (uint64_t)tid, sampler);
		if (map_get(&sampler->stack_by_tid, (uint64_t)tid))
			sample_buffer_add_gil_holder(sampler->stacks.buffer, key_of(sampler, tid));
	}
}

static const struct raw_stack *stack_of_thread(void *sampler, pid_t tid)
{
	return map_get(&((struct core_sampler *)sampler)->stack_by_tid, (uint64_t)tid);
}

static int by_tid(const void *a, const void *b)
{
	return COMPARE(((const struct core_thread *)a)->tid, ((const struct core_thread *)b)->tid);
}

static void sample_threads(struct core_sampler *sampler)
{
	struct core_stacks *stacks = &sampler->stacks;
	AUTO_ARRAY ARRAY(struct core_thread) threads = {0};
	array_for_each (thread, &stacks->core->notes.threads)
		array_push(&threads, *thread);
	array_sort(&threads, by_tid);
	array_for_each (thread, &threads) {
		sample_thread(sampler, thread);
		define_thread(sampler, thread->tid);
	}
	if (stacks->unreadable > 0)
		diagnostics_notice(
			&stacks->buffer->diagnostics, "core_frames_unreadable",
			"in %zu of the threads the interpreter's frames are damaged, or not "
			"in the core, so native frames are shown instead",
			stacks->unreadable);
}

static void sample_process(const struct core_files *files, const struct core_request *request,
			   struct image_pool *pool, struct sample_buffer *buffer)
{
	const struct core_file *core = files->core;
	struct core_memory memory = core_memory_of(files);
	struct core_sampler sampler = {
		.stacks = {.core = core,
			   .memory = &memory.memory,
			   .space = address_space_create(pool, core_source_create(&memory)),
			   .runtimes = runtime_set_create((struct runtime_options){
				   .pid = core->pid,
				   .memory = &memory.memory,
				   .hides_threads = request->frames == FRAMES_NATIVE,
				   .only_language = frame_kind_language(request->frames),
				   .mixed = request->frames == FRAMES_MIXED,
				   .reads_locals = request->locals,
				   .diagnostics = &buffer->diagnostics}),
			   .buffer = buffer,
			   .frame_kind = request->frames}};
	sampler.locks = (struct core_locks){
		{&memory.memory, sampler.stacks.space, sampler.stacks.runtimes}, .buffer = buffer};
	address_space_refresh(sampler.stacks.space, core->pid);
	runtime_set_update(sampler.stacks.runtimes, sampler.stacks.space, core->pid);

	sample_threads(&sampler);
	core_locks_finish(&sampler.locks);
	add_gil_holders(&sampler);
	struct task_stacks tasks = {buffer, stack_of_thread, .context = &sampler};
	task_stacks_list_all(&tasks, sampler.stacks.runtimes);

	task_stacks_deinit(&tasks);
	core_locks_deinit(&sampler.locks);
	map_deinit(&sampler.stack_by_tid);
	runtime_set_destroy(sampler.stacks.runtimes);
	address_space_destroy(sampler.stacks.space);
}

static void describe_run(const struct core_file *core, const struct core_request *request,
			 struct run *header)
{
	run_init(header);
	header->mode = MODE_WALL;
	header->interval_usec = request->interval_usec;
	header->samples_tasks = true;
	header->start_unix_usec = MAX(core->written_unix_nsec, 0) / NSEC_PER_USEC;
	header->pid = core->pid;
	header->core = core_origin_of(core);
	header->core.path = xstrdup(request->path);
	core_read_command(core, &header->command);
	for (size_t i = 0; i < request->label_count; i++)
		run_add_label(header, request->labels[i].key, request->labels[i].value);
}

static bool write_run(const struct run *header, bool debuginfod, struct sample_buffer *buffer,
		      struct sink *sink, struct error *error)
{
	struct writer_thread *writer = writer_thread_start(header, debuginfod, sink);
	if (!writer)
		return error_set(error, "cannot start a thread: %s; check ulimit -u",
				 strerror(errno));
	struct run_ending ending = {.reason = "snapshot", .exit_code = NO_EXIT_CODE};
	writer_thread_submit(
		writer,
		sample_buffer_cut_run(buffer, header->interval_usec * NSEC_PER_USEC, ending), true);
	return writer_thread_finish(writer, error);
}

bool core_snapshot(const struct core_file *core, const struct core_request *request,
		   struct sink *sink, struct error *error)
{
	AUTO(run_deinit) struct run header;
	describe_run(core, request, &header);
	AUTO(sample_buffer_deinit) struct sample_buffer buffer;
	sample_buffer_init(&buffer, request->interval_usec, request->keeps_times);
	/* No reader can fall behind, so no stack is shed. */
	buffer.stacks.allowance = NULL;
	sample_buffer_start(&buffer, 0, header.start_unix_usec * NSEC_PER_USEC);
	sample_buffer_define_process(
		&buffer, &(struct run_process){core->pid, MAX(core->notes.process.pr_ppid, 0),
					       .command = header.command});
	core_report_state(core, &buffer.diagnostics);

	AUTO(core_files_deinit) struct core_files files;
	core_files_init(&files, core, request->places, &buffer.diagnostics);
	struct image_pool *pool = image_pool_create();
	sample_process(&files, request, pool, &buffer);
	image_pool_destroy(pool);
	return write_run(&header, request->debuginfod, &buffer, sink, error);
}
