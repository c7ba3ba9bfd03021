/*
 * A task is read from a snapshot, which the process may change while it is taken. So a reading
 * counts only if later snapshots give the same, or if it equals the last one that did.
 */
#include "runtime/python/asyncio.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/text.h"
#include "runtime/python/awaiters.h"
#include "runtime/python/coroutines.h"
#include "runtime/python/event_loops.h"
#include "runtime/python/task_registry.h"

enum {
	CONFIRMING_READS = 2,
	READ_LIMIT = 10,
	HISTORY_SWEEP_MINIMUM = 1024,
	FORGET_PERIOD = 1024, /* in listings */
};

struct task_history {
	prefetch_list prefetch;
	uint64_t confirmed; /* the digest of a reading */
};

struct task_reading {
	struct future task;
	enum task_state state;
	uint64_t awaited_by, awaited_place;
	bool awaits_tasks;
	bool lacks_callees; /* it runs, but its thread's frames do not lead to it */
	char *name;
	struct frame_chain chain;
};

struct asyncio_process {
	struct asyncio_module module; /* first, with its inspector */
	struct task_registry registry;
	struct awaiters awaiters;
	struct event_loops loops;
	struct map histories; /* by task */
	struct task_reading reading;
	struct frame_chain thread_chain;
	bool skips_stopped_loops;
	uint64_t listings;
	bool has_subinterpreter_tasks;
};

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	struct asyncio_process *process = xcalloc(1, sizeof *process);
	struct asyncio_module *module = &process->module;
	enum attach_result result = inspector_init(&module->inspector, runtime, probed);
	if (result != ATTACH_DONE) {
		free(process);
		return result;
	}
	asyncio_module_init(module);
	process->registry.module = process->awaiters.module = process->loops.module = module;
	process->registry.listing.version = 1;
	runtime->state = process;
	return ATTACH_DONE;
}

static void history_destroy(struct task_history *history)
{
	array_deinit(&history->prefetch);
	free(history);
}

static void detach(struct runtime *runtime)
{
	struct asyncio_process *process = runtime->state;
	map_for_each (slot, &process->histories)
		history_destroy(slot->value);
	map_deinit(&process->histories);
	array_deinit(&process->reading.chain.links);
	array_deinit(&process->thread_chain.links);
	free(process->reading.name);
	event_loops_deinit(&process->loops);
	awaiters_deinit(&process->awaiters);
	task_registry_deinit(&process->registry);
	inspector_deinit(&process->module.inspector);
	free(process);
}

static void sweep_histories(struct asyncio_process *process)
{
	if (process->histories.count <
	    2 * process->registry.listing.tasks.count + HISTORY_SWEEP_MINIMUM)
		return;
	struct map kept = {0};
	map_for_each (slot, &process->histories)
		if (task_registry_has(&process->registry, slot->key))
			map_put(&kept, slot->key, slot->value);
		else
			history_destroy(slot->value);
	map_deinit(&process->histories);
	process->histories = kept;
}

static void mention_subinterpreters(struct asyncio_process *process)
{
	struct inspector *inspector = &process->module.inspector;
	const struct python_offsets *at = &inspector->detected.layout.at;
	uint64_t interpreter = python_read_word(inspector->live, inspector->detected.address,
						at->runtime.interpreters);
	for (int i = 0; i < INTERPRETER_LIMIT && !process->has_subinterpreter_tasks; i++) {
		uint64_t next =
			python_read_word(inspector->live, interpreter, at->interpreter.next);
		if (!next)
			return;
		process->has_subinterpreter_tasks = inspector_find_module(
			inspector, interpreter, &(struct import_search){.name = "asyncio"});
		interpreter = next;
	}
	if (process->has_subinterpreter_tasks)
		diagnostics_notice(inspector->runtime->diagnostics, "asyncio_subinterpreter",
				   "process %d uses asyncio in a subinterpreter; only the tasks of "
				   "its main interpreter are shown",
				   inspector->runtime->pid);
}

static const struct task_listing *list_tasks(struct runtime *runtime, enum task_search search)
{
	struct asyncio_process *process = runtime->state;
	bool is_found = asyncio_module_find(&process->module);
	if (process->listings++ % FORGET_PERIOD == 0) {
		inspector_forget_types(&process->module.inspector);
		awaiters_forget_code(&process->awaiters);
		mention_subinterpreters(process);
	}
	if (!is_found)
		return &process->registry.listing;
	/*
	 * No time passes for the tasks of a loop that does not run, such as those that the child of
	 * a fork has inherited. Only the C module tells which loops do.
	 */
	event_loops_update(&process->loops);
	inspector_forget_pages(&process->module.inspector);
	process->skips_stopped_loops = search == TASKS_QUICK && process->module.state_at;
	if (!process->skips_stopped_loops || process->loops.running.count > 0)
		task_registry_update(&process->registry, search);
	sweep_histories(process);
	return &process->registry.listing;
}

/* Replaces the chain, which has only the coroutine's frame, with its part of the thread's. */
static bool add_callees(struct asyncio_process *process, const struct thread_state *thread)
{
	struct frame_chain *chain = &process->reading.chain, *whole = &process->thread_chain;
	const struct chain_link root = chain->links.items[0];
	whole->links.count = 0;
	whole->truncated = whole->leaves_dropped = false;
	/* What lies above the coroutine does not matter, so the walk need not reach a root. */
	frame_chain_walk(whole, process->module.inspector.target, thread,
			 (struct chain_options){0});
	for (size_t i = 0; i < whole->links.count; i++) {
		if (whole->links.items[i].frame == root.frame &&
		    whole->links.items[i].code == root.code) {
			whole->links.count = i + 1;
			whole->truncated = false;
			SWAP(*chain, *whole);
			return true;
		}
	}
	return false;
}

static uint64_t hash_name(const char *name)
{
	return name ? hash_bytes(name, strlen(name)) : 0;
}

/* A default name is unique, so it tells a task from one that had its address before. */
static uint64_t place_of(const char *name, const struct frame_chain *chain, bool is_running)
{
	return hash_mix(hash_name(name), chain_digest(chain, !is_running)) | 1;
}

static uint64_t place_of_parent(struct asyncio_process *process, uint64_t address)
{
	struct future parent;
	const struct frame_chain *chain =
		future_read(&process->module, address, &parent)
			? awaiters_parent_chain(&process->awaiters, &parent)
			: NULL;
	if (!chain)
		return 0;
	AUTO_FREE char *name = future_task_name(&process->module, &parent);
	return place_of(name, chain, false);
}

static enum task_result take_reading(struct asyncio_process *process, uint64_t address)
{
	struct asyncio_module *module = &process->module;
	struct task_reading *reading = &process->reading;
	struct future *task = &reading->task, waiter;
	if (!future_read(module, address, task) || !task->is_task || !task->is_pending)
		return TASK_ABSENT;
	uint64_t coroutine = future_task_coroutine(module, task);
	const struct thread_state *thread =
		event_loops_thread_of(&process->loops, future_loop(module, task));
	if (!coroutine || (!thread && process->skips_stopped_loops))
		return TASK_ABSENT;
	enum coroutine_state state =
		coroutine_read_chain(&module->inspector, coroutine, &reading->chain);
	if (state == COROUTINE_TORN || state == COROUTINE_FINISHED)
		return state == COROUTINE_TORN ? TASK_TORN : TASK_ABSENT;

	reading->state = TASK_READY;
	reading->awaits_tasks = reading->lacks_callees = false;
	uint64_t awaited = future_task_waiter(module, task);
	if (state == COROUTINE_RUNNING) {
		reading->state = TASK_RUNNING;
		reading->lacks_callees = !thread || !add_callees(process, thread);
	} else if (future_read(module, awaited, &waiter)) {
		reading->state = waiter.is_pending ? TASK_WAITING : TASK_READY;
		reading->awaits_tasks =
			waiter.is_pending && awaiters_awaits_children(&process->awaiters, task,
								      &waiter, &reading->chain);
	} else if (inspector_kind(&module->inspector, awaited) == KIND_OTHER) {
		reading->state = TASK_WAITING; /* for an object that only acts as a future */
	}
	reading->awaited_by = awaiters_parent_of(&process->awaiters, task);
	reading->awaited_place = place_of_parent(process, reading->awaited_by);
	free(reading->name);
	reading->name = future_task_name(module, task);
	return TASK_READ;
}

/* Never 0. The instructions of a running task are left out, since they change all the time. */
static uint64_t digest_of(const struct task_reading *reading)
{
	uint64_t digest = place_of(reading->name, &reading->chain, reading->state == TASK_RUNNING);
	digest = hash_mix(hash_mix(digest, reading->awaited_by), reading->awaited_place);
	return hash_mix(digest,
			reading->state << 2 | reading->awaits_tasks << 1 | reading->lacks_callees) |
	       1;
}

/* A digest of its name and its coroutine's code, or 0 if it has ended. */
static uint64_t identity_of(struct asyncio_process *process, uint64_t address)
{
	struct asyncio_module *module = &process->module;
	struct frame_chain *chain = &process->thread_chain;
	struct future task;
	if (!future_read(module, address, &task) || !task.is_task || !task.is_pending)
		return 0;
	coroutine_read_chain(&module->inspector, future_task_coroutine(module, &task), chain);
	if (chain->links.count == 0)
		return 0;
	AUTO_FREE char *name = future_task_name(module, &task);
	return hash_mix(hash_name(name), chain->links.items[chain->links.count - 1].code) | 1;
}

/*
 * Calls come and go too fast to be read twice, so those that were replaced are dropped. The parent
 * must stay where it was, or it may have been read while an earlier task had this address. The task
 * must outlast the first read, or its coroutine's address may have gone to another.
 */
static bool confirm_running(struct asyncio_process *process, struct task_history *history)
{
	struct inspector *inspector = &process->module.inspector;
	const struct task_reading *reading = &process->reading;
	struct frame_chain *chain = &process->reading.chain;
	uint64_t identity = identity_of(process, reading->task.address);
	for (int i = 0; i < 2 * CONFIRMING_READS; i++) {
		inspector_snapshot(inspector, &history->prefetch);
		if (i == 0 && identity_of(process, reading->task.address) != identity)
			return false;
		frame_chain_confirm(chain, inspector->target);
		if (place_of_parent(process, reading->awaited_by) != reading->awaited_place)
			return false;
	}
	return chain->links.count > 0;
}

static bool is_default_name(const char *name)
{
	static const char prefix[] = "Task-";
	if (!name || !starts_with(name, prefix))
		return false;
	const char *number = name + strlen(prefix);
	return *number && number[strspn(number, "0123456789")] == '\0';
}

static bool fill_task(struct asyncio_process *process, struct task *task)
{
	const struct task_reading *reading = &process->reading;
	struct inspector *inspector = &process->module.inspector;
	task->kind = "task";
	task->name = reading->name;
	task->has_default_name = is_default_name(reading->name);
	task->state = reading->state;
	task->awaited_by = reading->awaited_by;
	task->place = place_of(reading->name, &reading->chain, reading->state == TASK_RUNNING);
	task->awaited_place = reading->awaited_place;
	task->awaits_tasks = reading->awaits_tasks;
	task->frames.frames.count = 0;
	if (reading->chain.leaves_dropped || reading->lacks_callees)
		array_push(&task->frames.frames,
			   stack_frame_marker(reading->lacks_callees ? "[unknown calls]"
								     : "[short calls]",
					      0));
	/* Code that had to be loaded may have replaced what the frames ran. */
	return inspector_append_frames(inspector, &reading->chain, &task->frames) &&
	       !inspector->loaded_code;
}

static struct task_history *history_of(struct asyncio_process *process, uint64_t address)
{
	struct task_history *history = map_get(&process->histories, address);
	if (!history) {
		history = xcalloc(1, sizeof *history);
		map_put(&process->histories, address, history);
	}
	return history;
}

static enum task_result read_task(struct runtime *runtime, uint64_t address, struct task *task)
{
	struct asyncio_process *process = runtime->state;
	struct asyncio_module *module = &process->module;
	const struct task_reading *reading = &process->reading;
	struct task_history *history = history_of(process, address);
	uint64_t previous = 0;
	for (int reads = 0, repeats = 0; reads < READ_LIMIT; reads++) {
		bool is_preview = reads == 0 && history->prefetch.count == 0;
		(is_preview ? inspector_preview : inspector_snapshot)(&module->inspector,
								      &history->prefetch);
		enum task_result result = take_reading(process, address);
		if (result == TASK_ABSENT && !is_preview)
			return result;
		uint64_t digest = result == TASK_READ ? digest_of(reading) : 0;
		repeats = digest && digest == previous ? repeats + 1 : 0;
		previous = digest;
		if (!digest || is_preview)
			continue;

		bool is_confirmed = digest == history->confirmed || repeats >= CONFIRMING_READS;
		if (reading->lacks_callees) { /* which a read at the end of a step looks like too */
			is_confirmed = repeats >= CONFIRMING_READS;
		} else if (!is_confirmed && reading->state == TASK_RUNNING) {
			is_confirmed = confirm_running(process, history);
			digest = digest_of(reading);
		}
		if (!is_confirmed)
			continue;
		history->confirmed = digest;
		if (fill_task(process, task))
			return TASK_READ;
	}
	return TASK_TORN;
}

static void list_busy_loops(struct runtime *runtime, busy_loop_list *loops)
{
	struct asyncio_process *process = runtime->state;
	if (process->module.status == ASYNCIO_FOUND)
		event_loops_list_busy(&process->loops, loops);
}

const struct runtime_ops asyncio_ops = {
	.probe = python_probe,
	.attach = attach,
	.has_started = inspector_has_started,
	.detach = detach,
	.list_tasks = list_tasks,
	.read_task = read_task,
	.list_busy_loops = list_busy_loops,
};
