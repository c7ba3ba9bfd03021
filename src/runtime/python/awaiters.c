#include "runtime/python/awaiters.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/python/coroutines.h"

enum {
	STEP_LIMIT = 256, /* futures can form cycles */
	ANCESTOR_LIMIT = 16,
	ROLE_LIMIT = 4096,
	CHECKED_CHILDREN = 4, /* of a long list, whose tasks are nearly always made alike */
	PARTIAL_FUNCTION_AT = 0,
	PARTIAL_ARGUMENTS_AT = 8,
	DEQUE_FIRST_BLOCK_AT = 8,
	DEQUE_FIRST_INDEX_AT = 24,
	WORD = sizeof(uint64_t),
};

/* What a function of asyncio does with its subject: one variable, or else its first argument. */
enum role {
	ROLE_NONE,
	/* Callbacks. */
	ROLE_WAKES_TASK,
	ROLE_COMPLETES_FUTURE,
	ROLE_FILLS_QUEUE,
	ROLE_FILLS_OWN_QUEUE,
	ROLE_LEAVES_GROUP,
	ROLE_LEAVES_ANYIO_GROUP,
	ROLE_SHIELDS,
	/* Coroutines and generators. */
	ROLE_AWAITS_FUTURES,
	ROLE_AWAITS_GROUP,
	ROLE_AWAITS_NEXT,
	ROLE_ITERATES_FUTURES,
};

static const struct known_function {
	const char *file, *name, *variable;
	enum role role;
} known_functions[] = {
	{"asyncio/tasks.py", "__wakeup", NULL, ROLE_WAKES_TASK},
	{"asyncio/tasks.py", "_release_waiter", NULL, ROLE_COMPLETES_FUTURE},
	{"asyncio/tasks.py", "_done_callback", "outer", ROLE_COMPLETES_FUTURE},
	{"asyncio/tasks.py", "_inner_done_callback", "outer", ROLE_COMPLETES_FUTURE},
	{"asyncio/tasks.py", "_on_completion", "waiter", ROLE_COMPLETES_FUTURE},
	{"asyncio/tasks.py", "_on_completion", "done", ROLE_FILLS_QUEUE},
	{"asyncio/tasks.py", "_handle_completion", NULL, ROLE_FILLS_OWN_QUEUE},
	{"asyncio/tasks.py", "_outer_done_callback", "inner", ROLE_SHIELDS},
	{"asyncio/tasks.py", "wait_for", NULL, ROLE_AWAITS_FUTURES},
	{"asyncio/tasks.py", "_wait", NULL, ROLE_AWAITS_FUTURES},
	{"asyncio/tasks.py", "_cancel_and_wait", NULL, ROLE_AWAITS_FUTURES},
	{"asyncio/tasks.py", "_wait_for_one", NULL, ROLE_AWAITS_NEXT},
	{"asyncio/tasks.py", "as_completed", NULL, ROLE_ITERATES_FUTURES},
	{"asyncio/taskgroups.py", "_on_task_done", NULL, ROLE_LEAVES_GROUP},
	{"asyncio/taskgroups.py", "__aexit__", NULL, ROLE_AWAITS_GROUP},
	{"asyncio/taskgroups.py", "_aexit", NULL, ROLE_AWAITS_GROUP},
	{"anyio/_backends/_asyncio.py", "task_done", "self", ROLE_LEAVES_ANYIO_GROUP},
	{"anyio/_backends/_asyncio.py", "__aexit__", NULL, ROLE_AWAITS_GROUP},
};

struct code_role {
	enum role role;
	uint64_t cell; /* of the subject, counted back from the closure's end; 0 for an argument */
};

struct callback {
	enum role role;
	uint64_t subject;
};

void awaiters_forget_code(struct awaiters *awaiters)
{
	map_for_each (slot, &awaiters->roles)
		free(slot->value);
	map_deinit(&awaiters->roles);
}

void awaiters_deinit(struct awaiters *awaiters)
{
	awaiters_forget_code(awaiters);
	array_deinit(&awaiters->chain.links);
}

static bool ends_with_part(const char *text, char separator, const char *ending)
{
	size_t length = strlen(text), size = strlen(ending);
	return length >= size && !strcmp(text + length - size, ending) &&
	       (length == size || text[length - size - 1] == separator);
}

static uint64_t find_cell(struct inspector *inspector, uint64_t code, const char *variable)
{
	uint64_t names = inspector_field(inspector, code, inspector->layout->variable_names);
	uint64_t count = inspector_field(inspector, names, LENGTH_AT);
	for (uint64_t cell = 1; cell <= MIN(count, ITEM_LIMIT); cell++) {
		AUTO_FREE char *name = inspector_text(
			inspector, inspector_tuple_item(inspector, names, count - cell));
		if (name && !strcmp(name, variable))
			return cell;
	}
	return 0;
}

static struct code_role find_role(struct inspector *inspector, const struct python_code *code)
{
	for (size_t i = 0; i < COUNT_OF(known_functions); i++) {
		const struct known_function *known = &known_functions[i];
		if (!ends_with_part(code->name, '.', known->name) ||
		    !ends_with_part(code->path, '/', known->file))
			continue;
		uint64_t cell =
			known->variable ? find_cell(inspector, code->address, known->variable) : 0;
		if (cell || !known->variable)
			return (struct code_role){known->role, cell};
	}
	return (struct code_role){ROLE_NONE, 0};
}

static struct code_role role_of(struct awaiters *awaiters, uint64_t address)
{
	struct inspector *inspector = &awaiters->module->inspector;
	struct code_role *role = map_get(&awaiters->roles, address);
	if (role)
		return *role;
	const struct python_code *code = inspector_code(inspector, address);
	if (!code)
		return (struct code_role){ROLE_NONE, 0};
	if (awaiters->roles.count >= ROLE_LIMIT)
		awaiters_forget_code(awaiters);
	role = xcalloc(1, sizeof *role);
	*role = find_role(inspector, code);
	map_put(&awaiters->roles, address, role);
	return *role;
}

static struct callback read_callback(struct awaiters *awaiters, uint64_t object)
{
	struct inspector *inspector = &awaiters->module->inspector;
	enum object_kind kind = inspector_kind(inspector, object);
	uint64_t function = object, subject = 0;
	if (kind == KIND_BUILTIN || kind == KIND_METHOD) {
		subject = inspector_field(inspector, object, METHOD_SELF_AT);
		if (kind == KIND_BUILTIN)
			return (struct callback){ROLE_WAKES_TASK, subject};
		function = inspector_field(inspector, object, METHOD_FUNCTION_AT);
	} else if (kind == KIND_PARTIAL) {
		subject = inspector_tuple_item(
			inspector, inspector_field(inspector, object, PARTIAL_ARGUMENTS_AT), 0);
		function = inspector_field(inspector, object, PARTIAL_FUNCTION_AT);
	}
	if (inspector_kind(inspector, function) != KIND_FUNCTION)
		return (struct callback){ROLE_NONE, 0};

	struct code_role role =
		role_of(awaiters, inspector_field(inspector, function, FUNCTION_CODE_AT));
	if (role.cell) {
		uint64_t closure = inspector_field(inspector, function, FUNCTION_CLOSURE_AT);
		uint64_t cell = inspector_tuple_item(
			inspector, closure,
			inspector_field(inspector, closure, LENGTH_AT) - role.cell);
		subject = inspector_field(inspector, cell, CELL_VALUE_AT);
	}
	return (struct callback){role.role, subject};
}

static uint64_t attribute(struct awaiters *awaiters, uint64_t object, struct python_key *name)
{
	return python_attribute(awaiters->module->inspector.target, object, name);
}

static uint64_t first_getter(struct awaiters *awaiters, uint64_t queue)
{
	struct inspector *inspector = &awaiters->module->inspector;
	uint64_t deque = attribute(awaiters, queue, &awaiters->module->keys.getters);
	if (inspector_kind(inspector, deque) != KIND_DEQUE ||
	    inspector_field(inspector, deque, LENGTH_AT) == 0)
		return 0;
	/* A block starts with a link to the one before it. */
	uint64_t index = (uint8_t)inspector_field(inspector, deque, DEQUE_FIRST_INDEX_AT);
	return python_read_word(inspector->target,
				inspector_field(inspector, deque, DEQUE_FIRST_BLOCK_AT),
				(int64_t)(1 + index) * WORD);
}

static bool read_pending_task(struct awaiters *awaiters, uint64_t address, struct future *task)
{
	return future_read(awaiters->module, address, task) && task->is_task && task->is_pending;
}

static uint64_t if_pending_task(struct awaiters *awaiters, uint64_t address)
{
	struct future task;
	return read_pending_task(awaiters, address, &task) ? address : 0;
}

static uint64_t find_parent(struct awaiters *awaiters, const struct future *future);

static uint64_t parent_through(struct awaiters *awaiters, uint64_t address)
{
	struct future future;
	if (!future_read(awaiters->module, address, &future) || !future.is_pending ||
	    future.is_task)
		return 0;
	return find_parent(awaiters, &future);
}

static uint64_t parent_by_callback(struct awaiters *awaiters, const struct future *future,
				   struct callback callback)
{
	struct asyncio_keys *keys = &awaiters->module->keys;
	uint64_t subject = callback.subject;
	struct future task;
	awaiters->met_group =
		callback.role == ROLE_LEAVES_GROUP || callback.role == ROLE_LEAVES_ANYIO_GROUP;
	switch (callback.role) {
	case ROLE_WAKES_TASK:
		return read_pending_task(awaiters, subject, &task) &&
				       future_task_waiter(awaiters->module, &task) ==
					       future->address
			       ? subject
			       : 0;
	case ROLE_COMPLETES_FUTURE:
		return parent_through(awaiters, subject);
	case ROLE_FILLS_QUEUE:
		return parent_through(awaiters, first_getter(awaiters, subject));
	case ROLE_FILLS_OWN_QUEUE:
		subject = attribute(awaiters, subject, &keys->done);
		return parent_through(awaiters, first_getter(awaiters, subject));
	case ROLE_LEAVES_GROUP:
		return if_pending_task(awaiters, attribute(awaiters, subject, &keys->parent_task));
	case ROLE_LEAVES_ANYIO_GROUP:
		subject = attribute(awaiters, subject, &keys->cancel_scope);
		return if_pending_task(awaiters, attribute(awaiters, subject, &keys->host_task));
	default:
		return 0;
	}
}

/* Of several, it is the one that began to wait first. */
static uint64_t find_parent(struct awaiters *awaiters, const struct future *future)
{
	struct items callbacks;
	uint64_t parent = 0;
	if (--awaiters->steps_left < 0)
		return 0;
	future_callbacks(awaiters->module, future, &callbacks);
	for (size_t i = 0; i < callbacks.count && !parent; i++)
		parent = parent_by_callback(awaiters, future,
					    read_callback(awaiters, callbacks.items[i]));
	return parent;
}

uint64_t awaiters_parent_of(struct awaiters *awaiters, const struct future *task)
{
	awaiters->steps_left = STEP_LIMIT;
	return find_parent(awaiters, task);
}

const struct frame_chain *awaiters_parent_chain(struct awaiters *awaiters,
						const struct future *parent)
{
	struct frame_chain *chain = &awaiters->chain;
	if (coroutine_read_chain(&awaiters->module->inspector,
				 future_task_coroutine(awaiters->module, parent),
				 chain) != COROUTINE_SUSPENDED)
		return NULL;
	if (awaiters->met_group &&
	    role_of(awaiters, chain->links.items[0].code).role != ROLE_AWAITS_GROUP)
		return NULL;
	return chain;
}

static bool are_children(struct awaiters *awaiters, uint64_t futures, uint64_t parent);

/* Whether a pending future is a child, or stands only for children. */
static bool is_child(struct awaiters *awaiters, const struct future *future, uint64_t parent)
{
	if (--awaiters->steps_left < 0)
		return false;
	if (future->is_task)
		return find_parent(awaiters, future) == parent;
	if (future->is_gathering)
		return are_children(
			awaiters,
			attribute(awaiters, future->address, &awaiters->module->keys.children),
			parent);
	struct items callbacks;
	future_callbacks(awaiters->module, future, &callbacks);
	for (size_t i = 0; i < callbacks.count; i++) {
		struct callback callback = read_callback(awaiters, callbacks.items[i]);
		if (callback.role == ROLE_SHIELDS)
			return are_children(awaiters, callback.subject, parent);
	}
	return false;
}

/* For one future or a collection. A long one is judged by its first members. */
static bool are_children(struct awaiters *awaiters, uint64_t futures, uint64_t parent)
{
	struct items members;
	if (!inspector_items(&awaiters->module->inspector, futures, &members))
		members = (struct items){{futures}, 1, false};
	size_t children = 0, tasks = 0;
	for (size_t i = 0; i < members.count; i++) {
		struct future member;
		if (members.is_partial && children == CHECKED_CHILDREN)
			break;
		if (!future_read(awaiters->module, members.items[i], &member) ||
		    (member.is_pending && !is_child(awaiters, &member, parent)))
			return false;
		children += member.is_pending;
		tasks += member.is_task;
	}
	return children > 0 || (members.is_partial && tasks == members.count);
}

static uint64_t first_set_of(struct inspector *inspector, uint64_t frame)
{
	struct items values;
	frame_read_values(inspector, frame, &values);
	for (size_t i = 0; i < values.count; i++)
		if (inspector_kind(inspector, values.items[i]) == KIND_SET)
			return values.items[i];
	return 0;
}

/* Before 3.13, as_completed is a generator, which only the loop that iterates over it holds. */
static uint64_t futures_of_iterator(struct awaiters *awaiters, uint64_t caller)
{
	struct inspector *inspector = &awaiters->module->inspector;
	struct items values;
	frame_read_values(inspector, caller, &values);
	for (size_t i = 0; i < values.count; i++) {
		struct frame_chain *chain = &awaiters->chain;
		if (inspector_kind(inspector, values.items[i]) == KIND_GENERATOR &&
		    coroutine_read_chain(inspector, values.items[i], chain) ==
			    COROUTINE_SUSPENDED &&
		    role_of(awaiters, chain->links.items[0].code).role == ROLE_ITERATES_FUTURES)
			return first_set_of(inspector, chain->links.items[0].frame);
	}
	return 0;
}

/* Some functions wait for a plain future, and only their frames tell what will complete it. */
static uint64_t futures_of_frames(struct awaiters *awaiters, const struct future *waiter,
				  const struct frame_chain *chain)
{
	struct inspector *inspector = &awaiters->module->inspector;
	struct asyncio_keys *keys = &awaiters->module->keys;
	const struct chain_link *links = chain->links.items;
	size_t count = chain->links.count;
	size_t leaf = waiter->is_python; /* whose __await__ has a frame */
	enum role role = leaf < count ? role_of(awaiters, links[leaf].code).role : ROLE_NONE;
	if (role == ROLE_AWAITS_FUTURES)
		return frame_first_argument(inspector, links[leaf].frame);
	if (role == ROLE_AWAITS_GROUP)
		return attribute(awaiters, frame_first_argument(inspector, links[leaf].frame),
				 &keys->tasks);
	/* This one is in Queue.get. */
	if (leaf + 2 >= count || role_of(awaiters, links[leaf + 1].code).role != ROLE_AWAITS_NEXT)
		return 0;
	return attribute(awaiters, frame_first_argument(inspector, links[leaf + 1].frame),
			 &keys->todo)
		       ?: futures_of_iterator(awaiters, links[leaf + 2].frame);
}

static bool is_own_ancestor(struct awaiters *awaiters, const struct future *task)
{
	struct future ancestor = *task;
	for (int i = 0; i < ANCESTOR_LIMIT; i++) {
		if (!read_pending_task(awaiters, awaiters_parent_of(awaiters, &ancestor),
				       &ancestor))
			return false;
		if (ancestor.address == task->address)
			return true;
	}
	return false;
}

bool awaiters_awaits_children(struct awaiters *awaiters, const struct future *task,
			      const struct future *waiter, const struct frame_chain *chain)
{
	awaiters->steps_left = STEP_LIMIT;
	if (!is_child(awaiters, waiter, task->address) &&
	    !are_children(awaiters, futures_of_frames(awaiters, waiter, chain), task->address))
		return false;
	/* Tasks that wait for each other would otherwise not be counted at all. */
	return !is_own_ancestor(awaiters, task);
}
