#include "image/debuginfod_library.h"

#include <dlfcn.h>

#define LIBRARY "libdebuginfod.so.1"

/* The library is never unloaded: its dependencies leave handlers and threads behind. */
void *debuginfod_function(const char *name, struct error *error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	void *function = library ? dlsym(library, name) : NULL;
	if (!function)
		error_set(error, "cannot load " LIBRARY "; install libdebuginfod1");
	return function;
}
