#include "runtime/python/asyncio_module.h"

enum { PAGE_BYTES = 4096, SEARCH_BYTES = 8 << 20, WORD = sizeof(uint64_t) };
enum { TASK_LISTS_MINOR = 14, NODE_AFTER_WAITER = 32, STATE_SIZE_LIMIT = 1 << 24 };

/*
 * The C task is in no header, and changes within a version, so its size must match too. All are
 * counted from the end of PyObject. From 3.14, the module's own offsets confirm them.
 */
static const struct task_struct {
	int minor;
	int32_t size, state_at, waiter_at;
} task_structs[] = {
	{10, 168, 64, 128}, /* up to 3.10.5 */
	{10, 176, 72, 136}, {11, 160, 72, 112}, {12, 160, 72, 112}, {13, 128, 80, 96},
	{14, 152, 88, 104}, {14, 160, 88, 104}, /* the second is free-threaded */
	{15, 152, 88, 104}, {15, 160, 88, 104},
};

/* The contents of the section .AsyncioDebug. */
struct published_offsets {
	struct {
		uint64_t size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
	} task;
	struct {
		uint64_t size, tasks;
	} interpreter;
	struct {
		uint64_t size, running_loop, running_task, tasks;
	} thread;
};

void asyncio_module_init(struct asyncio_module *module)
{
	module->search.name = "asyncio";
	module->keys = (struct asyncio_keys){
		.state.text = "_state",
		.loop.text = "_loop",
		.callbacks.text = "_callbacks",
		.waiter.text = "_fut_waiter",
		.coroutine.text = "_coro",
		.name.text = "_name",
		.children.text = "_children",
		.parent_task.text = "_parent_task",
		.tasks.text = "_tasks",
		.cancel_scope.text = "cancel_scope",
		.host_task.text = "_host_task",
		.done.text = "_done",
		.todo.text = "_todo",
		.getters.text = "_getters",
		.running_loop.text = "__asyncio_running_event_loop__",
		.ready.text = "_ready",
	};
}

static bool describes_task(const struct asyncio_module *module, const struct published_offsets *at,
			   uint64_t size)
{
	uint64_t waiter = (uint64_t)module->inspector.detected.layout.at.object_size +
			  (uint64_t)module->waiter_at;
	return at->task.size == size && at->task.name == waiter + TASK_NAME_AT &&
	       at->task.coroutine == waiter + TASK_COROUTINE_AT &&
	       at->task.node == waiter + NODE_AFTER_WAITER &&
	       MAX(at->interpreter.size, at->thread.size) < STATE_SIZE_LIMIT &&
	       at->interpreter.tasks < at->interpreter.size && at->thread.tasks < at->thread.size &&
	       MAX(at->thread.running_loop, at->thread.running_task) < at->thread.size;
}

/* Goes from page to page, in one direction, until the data ends. */
static bool search_offsets(struct asyncio_module *module, uint64_t start, int64_t direction,
			   uint64_t task_size)
{
	struct published_offsets at;
	uint8_t bytes[PAGE_BYTES + sizeof at];
	for (int64_t distance = 0; distance < SEARCH_BYTES; distance += PAGE_BYTES) {
		uint64_t page = start - start % PAGE_BYTES + (uint64_t)(direction * distance);
		size_t size =
			memory_read_some(module->inspector.live.memory, page, bytes, sizeof bytes);
		if (size == 0)
			break;
		for (size_t offset = 0; offset + sizeof at <= size; offset += WORD) {
			memcpy(&at, bytes + offset, sizeof at);
			if (!describes_task(module, &at, task_size))
				continue;
			module->node_at = (int32_t)at.task.node;
			module->interpreter_tasks_at = (int32_t)at.interpreter.tasks;
			module->thread_tasks_at = (int32_t)at.thread.tasks;
			module->running_loop_at = (int32_t)at.thread.running_loop;
			module->running_task_at = (int32_t)at.thread.running_task;
			return true;
		}
	}
	return false;
}

static bool find_c_layout(struct asyncio_module *module, uint64_t task_type)
{
	struct inspector *inspector = &module->inspector;
	uint64_t size = inspector_field(inspector, task_type, TYPE_SIZE_AT);
	for (const struct task_struct *known = task_structs;
	     known < task_structs + COUNT_OF(task_structs); known++) {
		if (known->minor != inspector->layout->minor ||
		    (uint64_t)known->size + inspector->detected.layout.at.object_size != size)
			continue;
		module->state_at = known->state_at;
		module->waiter_at = known->waiter_at;
		if (known->minor < TASK_LISTS_MINOR)
			return true;
		/* Sections are not mapped by name, but this one lies beside the module's data. */
		uint64_t data = inspector_field(inspector, task_type, TYPE_METHODS_AT);
		return search_offsets(module, data, 1, size) ||
		       search_offsets(module, data, -1, size);
	}
	return false;
}

static bool read_layout(struct asyncio_module *module, uint64_t package)
{
	struct inspector *inspector = &module->inspector;
	struct python_memory target = inspector->target;
	uint64_t tasks = python_module_dict(target, python_dict_get(target, package, "tasks"));
	uint64_t futures = python_module_dict(target, python_dict_get(target, package, "futures"));
	inspector->python_task_type = python_dict_get(target, tasks, "_PyTask");
	inspector->python_future_type = python_dict_get(target, futures, "_PyFuture");
	inspector_forget_types(inspector);

	uint64_t weak_set = python_dict_get(target, tasks, "_scheduled_tasks")
				    ?: python_dict_get(target, tasks, "_all_tasks");
	module->scheduled_tasks =
		python_attribute(target, weak_set, &(struct python_key){.text = "data"});
	module->eager_tasks = python_dict_get(target, tasks, "_eager_tasks");
	module->current_tasks = python_dict_get(target, tasks, "_current_tasks");
	if (inspector->layout->thread.published_size)
		module->running_loop_at = python_read_int(target, inspector->detected.address,
							  inspector->layout->thread.published_size);

	uint64_t c_task_type = python_dict_get(target, tasks, "_CTask");
	return inspector_kind(inspector, module->scheduled_tasks) == KIND_SET &&
	       inspector->python_task_type && (!c_task_type || find_c_layout(module, c_task_type));
}

bool asyncio_module_find(struct asyncio_module *module)
{
	struct inspector *inspector = &module->inspector;
	inspector_go_live(inspector);
	if (module->status != ASYNCIO_NOT_IMPORTED)
		return module->status == ASYNCIO_FOUND;
	module->interpreter = inspector_interpreter(inspector);
	uint64_t package = inspector_find_module(inspector, module->interpreter, &module->search);
	/* The package sets this when its modules have been imported. */
	if (!package || !python_dict_get(inspector->target, package, "__all__"))
		return false;
	/* A dict may grow while it is read, but not twice. */
	for (int attempt = 0; attempt < 2 && module->status != ASYNCIO_FOUND; attempt++)
		if (read_layout(module, package))
			module->status = ASYNCIO_FOUND;
	/* A process that is ending has cleared its modules, or cannot be read. */
	if (module->status == ASYNCIO_FOUND ||
	    inspector_find_module(inspector, module->interpreter, &module->search) != package)
		return module->status == ASYNCIO_FOUND;
	module->status = ASYNCIO_UNKNOWN_LAYOUT;
	diagnostics_notice(inspector->runtime->diagnostics, "asyncio_unsupported",
			   "process %d has an asyncio that is not laid out as in the releases of "
			   "Python 3.%d that this sprof knows, so its tasks are not shown",
			   inspector->runtime->pid, inspector->layout->minor);
	return false;
}
