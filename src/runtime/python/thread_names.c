#include "runtime/python/thread_names.h"

#include "runtime/python/dict.h"

/* An attribute can move when its object gains others, so its slot is found again this often. */
enum { SLOT_USES = 16 };

static uint64_t find_active(struct thread_names *names, struct python_memory target,
			    uint64_t interpreter)
{
	uint64_t modules =
		python_read_word(target, interpreter, target.layout->at.interpreter.modules);
	if (modules != names->modules)
		*names = (struct thread_names){.modules = modules};
	if (names->active)
		return names->active;

	uint64_t count = python_dict_size(target, modules);
	if (count == names->module_count)
		return 0;
	uint64_t threading = python_dict_get(target, modules, "threading");
	names->module_count = threading ? 0 : count;
	names->active = python_dict_get(target, python_module_dict(target, threading), "_active");
	return names->active;
}

char *thread_names_read(struct thread_names *names, struct python_memory target,
			struct name_location *location)
{
	if (location->uses++ % SLOT_USES == 0) {
		struct python_key key = {"_name", names->name_key};
		location->slot = python_attribute_slot(target, location->object, &key);
		names->name_key = key.string;
	}
	uint64_t name = python_read_word(target, location->slot, 0);
	uint64_t type = python_type_of(target, name);
	if (!type || (type != names->string_type && !python_type_is(target, type, "str")))
		return NULL;
	names->string_type = type;
	return python_read_string(target, name);
}

char *thread_names_find(struct thread_names *names, struct python_memory target,
			struct name_location *location, const struct thread_state *state)
{
	uint64_t active = find_active(names, target, state->interpreter);
	*location = (struct name_location){
		.object = python_dict_get_number(target, active, state->pthread)};
	return thread_names_read(names, target, location);
}
