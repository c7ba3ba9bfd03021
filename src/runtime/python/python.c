#include "runtime/python/python.h"

#include "base/alloc.h"
#include "runtime/python/allocators.h"
#include "runtime/python/dispatch.h"
#include "runtime/python/gil.h"
#include "runtime/python/locks.h"
#include "runtime/python/reader.h"
#include "runtime/unsupported.h"

#include <stdio.h>

struct python_process {
	struct python_runtime detected;
	struct python_reader *reader;
	struct lock_reader *locks;
	struct gil_reader gil;
	size_t gil_reads; /* with several GILs, it chooses the holder to report */
};

static enum attach_result refuse(const struct runtime *runtime,
				 const struct python_runtime *detected)
{
	char found[64] = "a version of Python that sprof does not recognise", known[32];
	if (detected->major)
		snprintf(found, sizeof found, "%sPython %d.%d",
			 detected->free_threaded ? "free-threaded " : "", detected->major,
			 detected->minor);
	snprintf(known, sizeof known, "3.%d to 3.%d", PYTHON_OLDEST_MINOR, python_newest_minor());
	return report_unsupported(runtime, "python_unsupported", found, known);
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	struct python_runtime detected;
	python_runtime_detect(&detected, probed, runtime->bias, runtime->memory);
	if (!detected.supported) {
		/* This fails after an exit or an exec, or while the library is half loaded. */
		if (!memory_read(runtime->memory, detected.address, &(char){0}, 1))
			return ATTACH_RETRY;
		return refuse(runtime, &detected);
	}
	struct python_process *process = xcalloc(1, sizeof *process);
	detected.leader = runtime->inner_id(runtime->pid);
	detected.inner_id = runtime->inner_id;
	process->detected = detected;
	process->reader = python_reader_create(&detected, runtime->memory, runtime->mixed);
	if (runtime->reads_locals)
		python_reader_enable_locals(process->reader);
	process->locks = lock_reader_create(&process->detected, runtime->memory, process->reader);
	runtime->state = process;
	return ATTACH_DONE;
}

static bool has_started(struct runtime *runtime)
{
	const struct python_process *process = runtime->state;
	return python_runtime_has_started(&process->detected, runtime->memory);
}

static void detach(struct runtime *runtime)
{
	struct python_process *process = runtime->state;
	lock_reader_destroy(process->locks);
	python_reader_destroy(process->reader);
	gil_reader_deinit(&process->gil);
	free(process);
}

static enum copy_result copy(struct runtime *runtime, pid_t tid, bool held)
{
	struct python_process *process = runtime->state;
	enum copy_result result = python_reader_copy(process->reader, tid, held);
	diagnostics_count(runtime->diagnostics, STAT_PYTHON_READS, result != COPY_NO_FRAMES);
	diagnostics_count(runtime->diagnostics, STAT_PYTHON_REJECTED, result == COPY_TORN);
	return result;
}

static bool decode(struct runtime *runtime, struct frame_list *frames)
{
	struct python_process *process = runtime->state;
	size_t lines_lost = 0;
	bool whole = python_reader_decode(process->reader, frames, &lines_lost);
	diagnostics_count(runtime->diagnostics, STAT_PYTHON_REJECTED, !whole);
	diagnostics_count(runtime->diagnostics, STAT_PYTHON_LINES_LOST, lines_lost);
	return whole;
}

static enum gil_state read_gil(struct runtime *runtime, pid_t *inner_holder)
{
	struct python_process *process = runtime->state;
	struct gil_reader *gil = &process->gil;
	gil_reader_update(gil, &process->detected, runtime->memory);
	if (gil->disabled)
		return GIL_NONE;
	if (gil->undecided)
		return GIL_UNKNOWN;
	if (gil->holders.count > 0)
		*inner_holder = gil->holders.items[process->gil_reads++ % gil->holders.count];
	return GIL_PRESENT;
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct python_process *process = runtime->state;
	return python_reader_thread_name(process->reader, tid);
}

static struct object_allocators find_allocators(struct runtime *runtime)
{
	const struct python_process *process = runtime->state;
	return python_find_allocators(&process->detected, runtime);
}

static bool waited_lock(struct runtime *runtime, const struct futex_wait *wait,
			struct runtime_lock *lock)
{
	struct python_process *process = runtime->state;
	return lock_reader_identify(process->locks, wait, lock);
}

static pid_t lock_holder(struct runtime *runtime, const struct runtime_lock *lock)
{
	struct python_process *process = runtime->state;
	return lock_reader_holder(process->locks, lock);
}

const struct runtime_ops python_ops = {
	.language = "python",
	.probe = python_probe,
	.attach = attach,
	.has_started = has_started,
	.detach = detach,
	.copy = copy,
	.decode = decode,
	.is_dispatch = python_is_dispatch,
	.is_evaluation_loop = python_is_evaluation_loop,
	.gil = read_gil,
	.thread_name = thread_name,
	.find_allocators = find_allocators,
	.waited_lock = waited_lock,
	.lock_holder = lock_holder,
};
