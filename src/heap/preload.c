#include "heap/preload.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "heap/channel.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#define SHIM_NAME "sprof-heap.so"

typedef ARRAY(char *) variable_list;

static char *shim_in(const char *folder, const char *subfolder)
{
	AUTO_FREE char *path = xasprintf("%s/%s/" SHIM_NAME, folder, subfolder);
	return access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
}

char *preload_find_shim(struct error *error)
{
	/* The second folder is for an installation that was staged or moved. */
	static const char *const near_program[] = {".libs", "../lib/" PACKAGE};
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *folder = program ? dirname(program) : NULL;
	char *shim = NULL;
	for (size_t i = 0; folder && !shim && i < COUNT_OF(near_program); i++)
		shim = shim_in(folder, near_program[i]);
	if (!shim && !(shim = shim_in(PKGLIBDIR, ".")))
		error_set(error,
			  "--mode heap needs %s/" SHIM_NAME ", which is missing; install sprof "
			  "again, or use --memory",
			  PKGLIBDIR);
	return shim;
}

/* Takes every definition of the variable out. Returns the last value as a new string, or "". */
static char *take_variable(variable_list *variables, const char *name)
{
	size_t length = strlen(name), kept = 0;
	char *value = xstrdup("");
	array_for_each (entry, variables) {
		if (strncmp(*entry, name, length) != 0 || (*entry)[length] != '=') {
			variables->items[kept++] = *entry;
			continue;
		}
		free(value);
		value = xstrdup(*entry + length + 1);
		free(*entry);
	}
	variables->count = kept;
	return value;
}

static void prepend(variable_list *variables, const char *name, const char *item)
{
	AUTO_FREE char *rest = take_variable(variables, name);
	array_push(variables, xasprintf("%s=%s%s%s", name, item, *rest ? ":" : "", rest));
}

char **preload_environment(char *const *inherited, const char *shim, uint64_t key,
			   struct error *error)
{
	if (strpbrk(shim, ":;")) {
		error_set(error,
			  "the loader cannot take a path with ':' or ';', as in %s; install sprof "
			  "elsewhere, or use --memory",
			  shim);
		return NULL;
	}
	variable_list variables = {0};
	for (; *inherited; inherited++)
		array_push(&variables, xstrdup(*inherited));

	/* A space ends a name in LD_PRELOAD, but not in the search path. */
	if (strchr(shim, ' ')) {
		AUTO_FREE char *copy = xstrdup(shim);
		prepend(&variables, "LD_LIBRARY_PATH", dirname(copy));
		shim = SHIM_NAME;
	}
	prepend(&variables, "LD_PRELOAD", shim);
	free(take_variable(&variables, CHANNEL_VARIABLE));
	array_push(&variables, xasprintf(CHANNEL_VARIABLE "=%" PRIu64, key));
	array_push(&variables, NULL);
	return variables.items;
}

void preload_environment_destroy(char **environment)
{
	for (char **entry = environment; entry && *entry; entry++)
		free(*entry);
	free(environment);
}
