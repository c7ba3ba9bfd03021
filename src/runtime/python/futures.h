/* The fields of asyncio's futures and tasks, whether they are written in C or in Python. */
#pragma once

#include "runtime/python/asyncio_module.h"

struct future {
	uint64_t address;
	bool is_task;
	bool is_gathering;
	bool is_python;
	bool is_pending;
};

/* Returns false if the object is no future. */
bool future_read(struct asyncio_module *module, uint64_t address, struct future *future);
/* Its first few done callbacks. */
void future_callbacks(struct asyncio_module *module, const struct future *future,
		      struct items *callbacks);
uint64_t future_loop(struct asyncio_module *module, const struct future *future);

/* For a task. What is not set is 0 or None. */
uint64_t future_task_waiter(struct asyncio_module *module, const struct future *task);
uint64_t future_task_coroutine(struct asyncio_module *module, const struct future *task);
/* A new string, or NULL. */
char *future_task_name(struct asyncio_module *module, const struct future *task);
