#include "runtime/python/futures.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <inttypes.h>

enum { STATE_PENDING = 0, CALLBACK_LIMIT = 8 };
enum { INT_TAG_AT = 0, INT_SIZE_SHIFT = 3, DIGIT_BITS = 30 };

static uint64_t attribute(struct asyncio_module *module, const struct future *future,
			  struct python_key *name)
{
	return python_attribute(module->inspector.target, future->address, name);
}

/* Until a Python future is done, its state is its class's. */
static bool is_pending(struct asyncio_module *module, const struct future *future)
{
	struct inspector *inspector = &module->inspector;
	if (!future_loop(module, future)) /* it is being made or freed */
		return false;
	if (!future->is_python)
		return (uint32_t)inspector_field(inspector, future->address, module->state_at) ==
		       STATE_PENDING;
	AUTO_FREE char *state =
		inspector_text(inspector, attribute(module, future, &module->keys.state));
	return !state || !strcmp(state, "PENDING");
}

bool future_read(struct asyncio_module *module, uint64_t address, struct future *future)
{
	enum object_kind kind = inspector_kind(&module->inspector, address);
	*future = (struct future){
		.address = address,
		.is_task = kind == KIND_C_TASK || kind == KIND_PYTHON_TASK,
		.is_gathering = kind == KIND_GATHERING,
		.is_python = kind == KIND_PYTHON_FUTURE || kind == KIND_PYTHON_TASK ||
			     (kind == KIND_GATHERING && !module->state_at),
	};
	if (!future->is_task && !future->is_gathering && !future->is_python &&
	    kind != KIND_C_FUTURE)
		return false;
	future->is_pending = is_pending(module, future);
	return true;
}

void future_callbacks(struct asyncio_module *module, const struct future *future,
		      struct items *callbacks)
{
	struct inspector *inspector = &module->inspector;
	uint64_t first = 0, list;
	if (future->is_python) {
		list = attribute(module, future, &module->keys.callbacks);
	} else {
		first = inspector_field(inspector, future->address, FUTURE_FIRST_CALLBACK_AT);
		list = inspector_field(inspector, future->address, FUTURE_CALLBACKS_AT);
	}
	callbacks->count = 0;
	if (first)
		callbacks->items[callbacks->count++] = first;
	struct items pairs; /* of a callback and its context */
	if (!inspector_items(inspector, list, &pairs))
		return;
	for (size_t i = 0; i < MIN(pairs.count, CALLBACK_LIMIT); i++)
		callbacks->items[callbacks->count++] =
			inspector_tuple_item(inspector, pairs.items[i], 0);
}

static uint64_t field(struct asyncio_module *module, const struct future *future, int32_t offset,
		      struct python_key *name)
{
	return future->is_python ? attribute(module, future, name)
				 : inspector_field(&module->inspector, future->address, offset);
}

uint64_t future_loop(struct asyncio_module *module, const struct future *future)
{
	return field(module, future, FUTURE_LOOP_AT, &module->keys.loop);
}

uint64_t future_task_waiter(struct asyncio_module *module, const struct future *task)
{
	return field(module, task, module->waiter_at, &module->keys.waiter);
}

uint64_t future_task_coroutine(struct asyncio_module *module, const struct future *task)
{
	return field(module, task, module->waiter_at + TASK_COROUTINE_AT, &module->keys.coroutine);
}

char *future_task_name(struct asyncio_module *module, const struct future *task)
{
	struct inspector *inspector = &module->inspector;
	uint64_t name = field(module, task, module->waiter_at + TASK_NAME_AT, &module->keys.name);
	if (inspector_kind(inspector, name) != KIND_INT)
		return inspector_text(inspector, name);
	/* From 3.12, a task keeps only its number until its name is asked for. */
	uint64_t digits = inspector_field(inspector, name, INT_DIGITS_AT);
	uint64_t number = (uint32_t)digits;
	if (inspector_field(inspector, name, INT_TAG_AT) >> INT_SIZE_SHIFT > 1)
		number |= digits >> 32 << DIGIT_BITS;
	return xasprintf("Task-%" PRIu64, number);
}
