#include "runtime/ruby/ruby.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/ruby/detect.h"
#include "runtime/ruby/dispatch.h"
#include "runtime/ruby/gvl.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/reader.h"
#include "runtime/unsupported.h"
#include "target/kernel.h"

#include <stdio.h>

struct ruby_process {
	const struct ruby_file *file;
	int64_t next_check_nsec; /* after a check of the layout that failed */
	struct ruby_vm vm;
	struct ruby_reader *reader; /* NULL until Ruby has started */
	struct ruby_gvl_reader gvl;
};

static struct ruby_memory memory_of(const struct runtime *runtime)
{
	const struct ruby_process *process = runtime->state;
	return (struct ruby_memory){runtime->memory, &process->vm};
}

static void *probe(struct image *image)
{
	struct ruby_file found;
	return ruby_file_probe(&found, image) ? xduplicate(&found, sizeof found) : NULL;
}

static enum attach_result refuse(const struct runtime *runtime, const struct ruby_file *file)
{
	char found[64];
	snprintf(found, sizeof found, "Ruby %s%s", file->version,
		 file->layout ? " with an unknown layout" : "");
	return report_unsupported(runtime, "ruby_unsupported", found, ruby_known_versions);
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	const struct ruby_file *file = probed;
	if (!file->layout || file->vm.count == 0)
		return refuse(runtime, file);
	struct ruby_process *process = xcalloc(1, sizeof *process);
	process->file = file;
	runtime->state = process;
	return ATTACH_DONE;
}

static bool has_started(struct runtime *runtime)
{
	struct ruby_process *process = runtime->state;
	if (process->next_check_nsec && kernel_now() < process->next_check_nsec)
		return false;
	enum ruby_detection detection =
		ruby_vm_detect(&process->vm, process->file, runtime->bias, runtime->memory);
	if (detection == RUBY_LAYOUT_DIFFERS) {
		refuse(runtime, process->file);
		process->next_check_nsec = kernel_now() + NSEC_PER_SEC;
	}
	if (detection != RUBY_RUNNING)
		return false;
	if (!process->vm.gc_flags)
		diagnostics_notice(runtime->diagnostics, "ruby_gc_unseen",
				   "sprof cannot see the collector of %s, so its time goes to the "
				   "method that allocates, without <GC>",
				   image_path(runtime->image));
	process->vm.leader = runtime->inner_id(runtime->pid);
	process->reader = ruby_reader_create(runtime, &process->vm, &process->file->yjit);
	return true;
}

static void detach(struct runtime *runtime)
{
	struct ruby_process *process = runtime->state;
	ruby_reader_destroy(process->reader);
	ruby_gvl_reader_deinit(&process->gvl);
	free(process);
}

static enum copy_result copy(struct runtime *runtime, pid_t tid, bool held)
{
	struct ruby_process *process = runtime->state;
	enum copy_result result = ruby_reader_copy(process->reader, tid, held);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, result == COPY_TORN);
	return result;
}

static bool decode(struct runtime *runtime, struct frame_list *frames)
{
	struct ruby_process *process = runtime->state;
	bool is_whole = ruby_reader_decode(process->reader, frames);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, !is_whole);
	return is_whole;
}

static enum step step(struct runtime *runtime, struct walker *walker,
		      const struct walk_cursor *frame, struct registers *caller)
{
	return ruby_step_over_yjit(runtime->image, walker, frame, caller);
}

static enum gil_state read_gvl(struct runtime *runtime, pid_t *inner_holder)
{
	struct ruby_process *process = runtime->state;
	*inner_holder = ruby_gvl_any_holder(&process->gvl, memory_of(runtime));
	return GIL_PRESENT;
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct ruby_process *process = runtime->state;
	struct ruby_memory live = memory_of(runtime);
	uint64_t thread = process->vm.thread_name ? ruby_reader_thread(process->reader, tid) : 0;
	return thread ? ruby_string(live, ruby_word(live, thread + process->vm.thread_name)) : NULL;
}

static bool waited_lock(struct runtime *runtime, const struct futex_wait *wait,
			struct runtime_lock *lock)
{
	struct ruby_process *process = runtime->state;
	struct ruby_memory live = memory_of(runtime);
	uint64_t thread = ruby_reader_thread(process->reader, wait->tid);
	if (!thread || !ruby_is_own_futex(live, thread, wait->address))
		return false;
	/* The lock has the name of Python's, as in --mode gil. What serves one thread has none. */
	if (ruby_gvl_is_awaited(live, thread))
		*lock = (struct runtime_lock){"GIL", ruby_gvl_of(live, thread), .is_global = true,
					      .has_holder = true, .never_gives_up = true};
	else
		*lock = (struct runtime_lock){.kind = "condition"};
	return true;
}

static pid_t lock_holder(struct runtime *runtime, const struct runtime_lock *lock)
{
	struct ruby_process *process = runtime->state;
	return ruby_gvl_holder(&process->gvl, memory_of(runtime), lock->address);
}

const struct runtime_ops ruby_ops = {
	.language = "ruby",
	.symbol = "ruby_version",
	.probe = probe,
	.attach = attach,
	.has_started = has_started,
	.detach = detach,
	.copy = copy,
	.decode = decode,
	.is_dispatch = ruby_is_dispatch,
	.is_evaluation_loop = ruby_is_evaluation_loop,
	.find_unnamed_dispatch = ruby_find_unnamed_dispatch,
	.marks_entries = true,
	.step = step,
	.gil = read_gvl,
	.thread_name = thread_name,
	.waited_lock = waited_lock,
	.lock_holder = lock_holder,
};
