#include "image/debuginfod_library.h"

void *debuginfod_function(const char *name, struct error *error)
{
	(void)name;
	error_set(error,
		  "the static sprof has no debuginfod client; leave out --debuginfod and put "
		  "the debug files under /usr/lib/debug, or use a sprof that is not static");
	return NULL;
}
