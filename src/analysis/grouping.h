/* What --group-by makes of a frame. */
#pragma once

#include "analysis/place.h"

/* Lines are not here: they are told apart when places are counted, and frames stay as they are. */
enum group_by { GROUP_FUNCTION, GROUP_FILE, GROUP_PACKAGE, GROUP_MODULE, GROUP_PROGRAM };

/* Ends with NULL. */
extern const char *const group_words[];

/* Both strings are owned. The path tells groups of one name apart, and may be "". */
struct group_name {
	char *name;
	char *path;
};

void group_name_deinit(struct group_name *group);

/* For a file, a package or a module. */
struct group_name group_of(const struct place *place, enum group_by group);
