#include "runtime/hotspot/hotspot.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/stacks.h"
#include "runtime/unsupported.h"

enum { OLDEST_VERSION = 11, NEWEST_VERSION = 25 };

struct hotspot_process {
	struct hotspot_vm vm;
	const char *lacking; /* of the layout, or NULL */
	bool is_refused;
	struct hotspot_objects objects;
	struct hotspot_threads threads;
	struct hotspot_stacks stacks;
	struct hotspot_locks locks;
};

static struct hotspot_process *process_of(const struct runtime *runtime)
{
	return runtime->state;
}

static void *probe(struct image *image)
{
	return hotspot_exports_find(image);
}

static enum attach_result refuse(const struct runtime *runtime, unsigned version,
				 const char *lacking)
{
	AUTO_FREE char *known = xasprintf("Java %d to %d", OLDEST_VERSION, NEWEST_VERSION);
	AUTO_FREE char *found = lacking ? xasprintf("a JVM with an unknown layout of %.*s",
						    (int)strcspn(lacking, "|"), lacking)
					: xasprintf("Java %u", version);
	return report_unsupported(runtime, "hotspot_unsupported", found, known);
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	AUTO(hotspot_tables_deinit) struct hotspot_tables tables;
	if (!hotspot_tables_read(&tables, runtime, probed))
		return ATTACH_RETRY;
	AUTO_FREE struct hotspot_process *process = xcalloc(1, sizeof *process);
	process->vm = (struct hotspot_vm){.runtime = runtime, .memory = runtime->memory};
	const struct hotspot_layout *layout = &process->vm.layout;
	process->lacking = hotspot_layout_init(&process->vm.layout, &tables);
	/* Any other lack is told once the JVM has started, and so knows its version. */
	if (!layout->global.thread_count.size || !layout->global.version.size)
		return refuse(runtime, 0, process->lacking);
	runtime->state = TAKE(process);
	return ATTACH_DONE;
}

/* The layout is put to the test by finding the stub through which all Java code is called. */
static bool finds_call_stub(struct hotspot_process *process)
{
	struct hotspot_sites *sites = &process->stacks.sites;
	if (!hotspot_sites_init(sites, &process->vm))
		return false;
	const struct hotspot_site *site = hotspot_sites_find(sites, process->vm.call_stub_return);
	return site && site->blob->kind == BLOB_STUB;
}

static bool has_threads(const struct hotspot_vm *vm)
{
	return hotspot_read(vm, 0, vm->layout.global.thread_count) > 0;
}

/* The first thread is listed once the code cache and the heap are there. */
static bool has_started(struct runtime *runtime)
{
	struct hotspot_process *process = process_of(runtime);
	struct hotspot_vm *vm = &process->vm;
	if (process->is_refused || !has_threads(vm))
		return false;
	vm->version = (unsigned)hotspot_read(vm, 0, vm->layout.global.version);
	vm->heap = hotspot_read(vm, 0, vm->layout.global.heap);
	vm->call_stub_return = hotspot_read(vm, 0, vm->layout.global.call_stub_return);
	bool is_known = vm->version >= OLDEST_VERSION && vm->version <= NEWEST_VERSION;
	if (!is_known || process->lacking || !finds_call_stub(process)) {
		process->is_refused = true;
		if (has_threads(vm)) /* or else the process has just ended */
			refuse(runtime, vm->version,
			       is_known ? process->lacking ?: "CodeCache" : NULL);
		return false;
	}
	vm->describes_all_code = hotspot_flag(vm, "DebugNonSafepoints", false);
	hotspot_objects_init(&process->objects, vm);
	process->threads.objects = &process->objects;
	process->stacks.sites.methods.objects = &process->objects;
	process->stacks.threads = process->locks.threads = &process->threads;
	return true;
}

static void detach(struct runtime *runtime)
{
	struct hotspot_process *process = process_of(runtime);
	hotspot_locks_deinit(&process->locks);
	hotspot_stacks_deinit(&process->stacks);
	hotspot_threads_deinit(&process->threads);
	free(process);
}

static void begin_walk(struct runtime *runtime, const struct walk_input *input)
{
	hotspot_stacks_begin(&process_of(runtime)->stacks, input);
}

static enum step step(struct runtime *runtime, struct walker *walker,
		      const struct walk_cursor *frame, struct registers *caller)
{
	return hotspot_stacks_step(&process_of(runtime)->stacks, walker, frame, caller);
}

static bool resume(struct runtime *runtime, struct walker *walker, uint64_t sp,
		   struct registers *frame)
{
	return hotspot_stacks_resume(&process_of(runtime)->stacks, walker, frame) &&
	       frame->values[REGISTER_SP] > sp;
}

static enum naming_result name_walk(struct runtime *runtime, const struct walk *walk,
				    struct frame_list *frames)
{
	return hotspot_stacks_name(&process_of(runtime)->stacks, walk, frames);
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct hotspot_process *process = process_of(runtime);
	struct hotspot_objects *objects = &process->objects;
	uint64_t object =
		hotspot_thread_object(objects, hotspot_threads_find(&process->threads, tid));
	return hotspot_string(objects, hotspot_referent(objects, object, JAVA_THREAD_NAME));
}

static bool waited_lock(struct runtime *runtime, const struct futex_wait *wait,
			struct runtime_lock *lock)
{
	return hotspot_locks_identify(&process_of(runtime)->locks, wait->tid, lock);
}

static pid_t lock_holder(struct runtime *runtime, const struct runtime_lock *lock)
{
	return hotspot_locks_holder(&process_of(runtime)->locks, lock);
}

const struct runtime_ops hotspot_ops = {
	.language = "java",
	.symbol = "gHotSpotVMStructs",
	.probe = probe,
	.attach = attach,
	.has_started = has_started,
	.detach = detach,
	.begin_walk = begin_walk,
	.step = step,
	.resume = resume,
	.name_walk = name_walk,
	.thread_name = thread_name,
	.waited_lock = waited_lock,
	.lock_holder = lock_holder,
};
