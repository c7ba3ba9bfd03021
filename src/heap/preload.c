#include "heap/preload.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "heap/channel.h"
#include "target/procfs.h"

#include <elf.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>

typedef ARRAY(char *) variable_list;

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
		shim = PRELOADED_SHIM;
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

const char *preload_explain_lack(pid_t tid, bool is_mapped)
{
	size_t size = 0;
	AUTO_FREE char *variables = procfs_read(&size, "%d/environ", tid);
	struct auxv auxv = procfs_read_auxv(tid);
	if (!variables || !auxv.values[AT_ENTRY])
		return NULL;
	if (!auxv.values[AT_BASE] && !is_mapped)
		return "it is statically linked";
	if (auxv.values[AT_SECURE])
		return "it is setuid or has file capabilities";
	if (!memmem(variables, size, CHANNEL_VARIABLE "=", strlen(CHANNEL_VARIABLE "=")) ||
	    !memmem(variables, size, PRELOADED_SHIM, strlen(PRELOADED_SHIM)))
		return "its environment was cleared or replaced";
	return is_mapped ? NULL
			 : "it ended too soon, or its user or its root directory has no access to "
			   "the file";
}
