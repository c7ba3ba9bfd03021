#include "python/thread_names.h"

#include "python/dict.h"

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

uint64_t thread_names_find_object(struct thread_names *names, struct python_memory target,
				  const struct thread_state *state)
{
	uint64_t active = find_active(names, target, state->interpreter);
	return python_dict_get_number(target, active, state->pthread);
}

char *thread_names_read(struct python_memory target, uint64_t thread)
{
	uint64_t name = python_attribute(target, thread, "_name");
	struct python_contents contents;
	if (!python_type_is(target, python_type_of(target, name), "str") ||
	    !python_locate_string(target, name, &contents))
		return NULL;
	return python_read_text(target, contents);
}
