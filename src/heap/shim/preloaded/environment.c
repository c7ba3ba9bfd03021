#include "heap/shim/preloaded/environment.h"

#include "heap/channel.h"
#include "heap/shim/preloaded/modules.h"
#include "heap/shim/shim.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"

/* Larger environments would not fit a small stack, and are passed on as they are. */
enum { MOST_ROOM = 1024 };

static const char *shim_path = "";

static char *value_in(char *entry, const char *name)
{
	size_t length = strlen(name);
	return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1
									 : NULL;
}

char *environment_find(char *const *environment, const char *name)
{
	char *value = NULL;
	for (; environment && *environment; environment++)
		value = value_in(*environment, name) ?: value;
	return value;
}

/* A path with a space cannot stand in LD_PRELOAD, and was found through the search path. */
void environment_init(void)
{
	const char *path = modules_at(&hooks).path;
	shim_path = strchr(path, ' ') ? strrchr(path, '/') + 1 : path;
}

static size_t count_of(char *const *environment)
{
	size_t count = 0;
	while (environment && environment[count])
		count++;
	return count;
}

/* The pointers come first, and the text of the new variable after them. */
size_t environment_room(char *const *environment)
{
	const char *preload = environment_find(environment, PRELOAD) ?: "";
	size_t text = sizeof PRELOAD "=:" + strlen(shim_path) + strlen(preload);
	size_t room = count_of(environment) + 2 + text / sizeof(char *) + 1;
	return room <= MOST_ROOM ? room : 1;
}

char *const *environment_pass_on(char *const *environment, bool is_wanted, char **room)
{
	const char *preload = environment_find(environment, PRELOAD) ?: "";
	if (!environment_find(environment, CHANNEL_VARIABLE) ||
	    environment_room(environment) == 1 || (is_wanted && strstr(preload, shim_path)))
		return environment;

	char **end = room, *text = (char *)(room + count_of(environment) + 2);
	for (char *const *entry = environment; *entry; entry++)
		if (!value_in(*entry, is_wanted ? PRELOAD : CHANNEL_VARIABLE))
			*end++ = *entry;
	if (is_wanted) {
		stpcpy(stpcpy(stpcpy(stpcpy(text, PRELOAD "="), shim_path), *preload ? ":" : ""),
		       preload);
		*end++ = text;
	}
	*end = NULL;
	return room;
}
