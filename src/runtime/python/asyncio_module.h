/* Finds asyncio in a process, and checks that its objects are laid out as sprof expects. */
#pragma once

#include "runtime/python/dict.h"
#include "runtime/python/inspector.h"

enum asyncio_status { ASYNCIO_NOT_IMPORTED, ASYNCIO_FOUND, ASYNCIO_UNKNOWN_LAYOUT };

/* Counted from the end of PyObject. The first three are in every future. */
enum { FUTURE_LOOP_AT = 0, FUTURE_FIRST_CALLBACK_AT = 8, FUTURE_CALLBACKS_AT = 24 };
/* Counted from a task's waiter. */
enum { TASK_COROUTINE_AT = 8, TASK_NAME_AT = 16 };

/* The attributes and keys that are looked up at each sample. */
struct asyncio_keys {
	struct python_key state, loop, callbacks, waiter, coroutine, name;
	struct python_key children, parent_task, tasks, cancel_scope, host_task;
	struct python_key done, todo, getters, running_loop, ready;
};

struct asyncio_module {
	struct inspector inspector;
	struct import_search search;
	enum asyncio_status status;
	struct asyncio_keys keys;

	uint64_t interpreter;
	uint64_t scheduled_tasks; /* a set of weak references */
	uint64_t eager_tasks;	  /* a set, or 0 */
	uint64_t current_tasks;	  /* a dict, by loop */

	/* In the C types, counted from the end of PyObject. */
	int32_t state_at, waiter_at;
	/* These count from the start. Each is 0 where the version has no such field. */
	int32_t node_at; /* in a task */
	int32_t interpreter_tasks_at, thread_tasks_at, running_loop_at, running_task_at;
};

/* Call it once the inspector is set up. */
void asyncio_module_init(struct asyncio_module *module);
/* True once asyncio has been imported and can be read. It tells the user if it cannot. */
bool asyncio_module_find(struct asyncio_module *module);
