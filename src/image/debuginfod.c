#include "image/debuginfod.h"

#include "base/alloc.h"
#include "image/debuginfod_library.h"

#include <stdlib.h>

typedef int find_function(void *client, const char *build_id, int size_or_zero_for_hex,
			  char **path);

struct debuginfod {
	void *client;
	find_function *find_debuginfo;
	find_function *find_executable;
	void (*end)(void *client);
};

bool debuginfod_check(struct error *error)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	return debuginfod_function("debuginfod_begin", error) &&
	       ((servers && *servers) ||
		error_set(error, "no debuginfod server is named; set DEBUGINFOD_URLS"));
}

struct debuginfod *debuginfod_create(void)
{
	struct error unused;
	void *(*begin)(void) = debuginfod_function("debuginfod_begin", &unused);
	struct debuginfod loaded = {
		.find_debuginfo = debuginfod_function("debuginfod_find_debuginfo", &unused),
		.find_executable = debuginfod_function("debuginfod_find_executable", &unused),
		.end = debuginfod_function("debuginfod_end", &unused),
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
