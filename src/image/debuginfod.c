#include "image/debuginfod.h"

#include "base/alloc.h"

#include <dlfcn.h>

#define LIBRARY "libdebuginfod.so.1"

typedef int find_function(void *client, const char *build_id, int size_or_zero_for_hex,
			  char **path);

struct debuginfod {
	void *client;
	find_function *find_debuginfo;
	find_function *find_executable;
	void (*end)(void *client);
};

/* The library is never unloaded: its dependencies leave handlers and threads behind. */
static void *load_library(void)
{
	return dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

bool debuginfod_check(struct error *error)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	if (!servers || !*servers)
		return error_set(error, "no debuginfod server is named; set DEBUGINFOD_URLS");
	if (!load_library())
		return error_set(error, "cannot load " LIBRARY "; install libdebuginfod1");
	return true;
}

struct debuginfod *debuginfod_create(void)
{
	void *library = load_library();
	if (!library)
		return NULL;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	struct debuginfod loaded = {
		.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo"),
		.find_executable = dlsym(library, "debuginfod_find_executable"),
		.end = dlsym(library, "debuginfod_end"),
	};
	if (!begin || !loaded.find_debuginfo || !loaded.find_executable || !loaded.end ||
	    !(loaded.client = begin()))
		return NULL;
	struct debuginfod *debuginfod = xcalloc(1, sizeof *debuginfod);
	*debuginfod = loaded;
	return debuginfod;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id)
{
	int fd = debuginfod->find_debuginfo(debuginfod->client, build_id, 0, NULL);
	return fd >= 0 ? fd : -1;
}

int debuginfod_fetch_executable(struct debuginfod *debuginfod, const char *build_id)
{
	int fd = debuginfod->find_executable(debuginfod->client, build_id, 0, NULL);
	return fd >= 0 ? fd : -1;
}
