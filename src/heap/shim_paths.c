#include "heap/shim_paths.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <libgen.h>

static char *shim_in(const char *folder, const char *subfolder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s/%s", folder, subfolder, name);
	return access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
}

/* Looks beside a sprof that was just built, in an installation that was moved, and in PKGLIBDIR. */
static char *find_shim(const char *name, struct error *error)
{
	static const char *const near_program[] = {".libs", ".", ("../lib/" PACKAGE)};
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *folder = program ? dirname(program) : NULL;
	char *shim = NULL;
	for (size_t i = 0; folder && !shim && i < COUNT_OF(near_program); i++)
		shim = shim_in(folder, near_program[i], name);
	if (!shim && !(shim = shim_in(PKGLIBDIR, ".", name)))
		error_set(error,
			  "--mode heap needs %s/%s, which is missing; install sprof "
			  "again, or use --memory",
			  PKGLIBDIR, name);
	return shim;
}

char *preloaded_shim_path(struct error *error)
{
	return find_shim(PRELOADED_SHIM, error);
}

char *attached_shim_path(struct error *error)
{
	return find_shim(ATTACHED_SHIM, error);
}
