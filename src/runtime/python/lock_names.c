#include "runtime/python/lock_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/python/dict.h"

/* Condition.wait(self, timeout) has the new lock in its first local variable. */
enum { SELF_VARIABLE = 0, WAITER_VARIABLE = 2 };

enum { WRAPPER_LIMIT = 4, GLOBAL_LIMIT = 4096, CACHE_LIMIT = 4096 };

/* A name is kept, so that waiters in other modules agree, for as long as its variable is. */
struct lock_name {
	uint64_t globals;
	struct dict_item variable;
};

void lock_names_deinit(struct lock_names *names)
{
	map_for_each (slot, &names->by_address)
		free(slot->value);
	map_deinit(&names->by_address);
}

static bool is_in_file(struct python_memory target, uint64_t code, const char *ending)
{
	AUTO_FREE char *path = python_read_string(
		target, python_read_word(target, code, target.layout->at.code.path));
	return path && ends_with(path, ending);
}

static bool is_wrapper(struct python_memory target, uint64_t code)
{
	return is_in_file(target, code, "/threading.py") || is_in_file(target, code, "/queue.py");
}

/* In 3.10 a name is not qualified. */
static bool is_threading_method(struct python_memory target, uint64_t code, const char *method)
{
	AUTO_FREE char *name = python_read_string(
		target, python_read_word(target, code, target.layout->at.code.name));
	return name &&
	       strcmp(name, target.layout->frames_are_objects ? strchr(method, '.') + 1 : method) ==
		       0 &&
	       is_in_file(target, code, "/threading.py");
}

uint64_t lock_condition(struct python_memory target, const struct frame_chain *chain, uint64_t lock)
{
	const struct chain_link *link = chain->links.items;
	if (chain->links.count == 0 ||
	    python_frame_variable(target, link->frame, WAITER_VARIABLE) != lock ||
	    !is_threading_method(target, link->code, "Condition.wait"))
		return 0;
	return python_frame_variable(target, link->frame, SELF_VARIABLE);
}

/* Either waits for the Condition itself, or through an Event. */
bool lock_condition_is_transient(struct python_memory target, const struct frame_chain *chain)
{
	const struct chain_link *links = chain->links.items;
	size_t caller =
		chain->links.count > 2 && is_threading_method(target, links[1].code, "Event.wait")
			? 2
			: 1;
	return caller < chain->links.count &&
	       (is_in_file(target, links[caller].code, "/concurrent/futures/_base.py") ||
		is_threading_method(target, links[caller].code, "Thread.start"));
}

static bool is_current(struct python_memory target, const struct lock_name *name)
{
	AUTO_ARRAY dict_item_list items = {0};
	python_dict_items(target, name->globals, GLOBAL_LIMIT, &items);
	array_for_each (item, &items)
		if (item->key == name->variable.key)
			return item->value == name->variable.value;
	return false;
}

static bool find_variable(struct python_memory target, const struct frame_chain *chain,
			  uint64_t lock, struct lock_name *name)
{
	uint64_t objects[WRAPPER_LIMIT + 1] = {lock};
	size_t depth = 0;
	const struct chain_link *links = chain->links.items;
	for (; depth < MIN(chain->links.count, WRAPPER_LIMIT) &&
	       is_wrapper(target, links[depth].code);
	     depth++)
		objects[depth + 1] =
			python_frame_variable(target, links[depth].frame, SELF_VARIABLE);
	if (depth == chain->links.count)
		return false;
	name->globals =
		python_read_word(target, links[depth].frame, target.layout->at.frame.globals);
	AUTO_ARRAY dict_item_list items = {0};
	python_dict_items(target, name->globals, GLOBAL_LIMIT, &items);
	for (size_t i = 0; i <= depth; i++) {
		array_for_each (item, &items) {
			name->variable = *item;
			if (item->value == objects[i])
				return true;
		}
	}
	return false;
}

static const struct lock_name *find_name(struct lock_names *names, struct python_memory target,
					 const struct frame_chain *chain, uint64_t lock)
{
	struct lock_name *name = map_get(&names->by_address, lock), found;
	if (name && is_current(target, name))
		return name;
	free(map_remove(&names->by_address, lock));
	if (!find_variable(target, chain, lock, &found))
		return NULL;
	if (names->by_address.count >= CACHE_LIMIT)
		lock_names_deinit(names);
	name = xcalloc(1, sizeof *name);
	*name = found;
	map_put(&names->by_address, lock, name);
	return name;
}

void lock_names_find(struct lock_names *names, struct python_memory target,
		     const struct frame_chain *chain, struct runtime_lock *lock)
{
	const struct lock_name *name = find_name(names, target, chain, lock->address);
	AUTO_FREE char *text = name ? python_read_string(target, name->variable.key) : NULL;
	if (text && strlen(text) < sizeof lock->name)
		memcpy(lock->name, text, strlen(text) + 1);
}
