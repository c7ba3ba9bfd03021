#include "analysis/grouping.h"

#include "base/alloc.h"
#include "code/package.h"

#include <string.h>

const char *const group_words[] = {"function", "file", "package", "module", "program", NULL};

void group_name_deinit(struct group_name *group)
{
	free(group->name);
	free(group->path);
}

static struct group_name file_of(const struct place *place)
{
	return (struct group_name){xstrdup(place_file(place)), xstrdup(place_path(place))};
}

static struct group_name module_of(const struct place *place)
{
	if (place->interpreted)
		return (struct group_name){dotted_module(place->path) ?: xstrdup(place->path),
					   xstrdup(place->path)};
	const char *path = *place->module ? place->module : place->path;
	return (struct group_name){xstrdup(path_tail(path, 1)), xstrdup(path)};
}

/* A script that is in no installed package belongs to its folder, and other code to its binary. */
static struct group_name package_of(const struct place *place)
{
	char *name = java_package(place->path) ?: installed_package(place->module)
			     ?: go_package(place->function, place->path)
			     ?: installed_package(place->path);
	if (name)
		return (struct group_name){name, xstrdup("")};
	const char *slash = strrchr(place->path, '/');
	if (!place->interpreted || !slash || slash == place->path)
		return module_of(place);
	char *folder = xstrndup(place->path, (size_t)(slash - place->path));
	return (struct group_name){xstrdup(path_tail(folder, 1)), folder};
}

struct group_name group_of(const struct place *place, enum group_by group)
{
	return (group == GROUP_FILE	 ? file_of
		: group == GROUP_PACKAGE ? package_of
					 : module_of)(place);
}
