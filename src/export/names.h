/* Labels for places and threads, where a format has only one string for them. */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"
#include "code/package.h"

/* Each returns a new string with no control characters. */

/* `function`, or `function (path)` if it needs that; `function (path:line)` if there is a line. */
char *place_label(const struct place *place);
/* Its place_file, and `:line` if there is one. */
char *place_location(const struct place *place);
/* `name (tid)`; `name (of pid)` for tid 0, which any process may have. */
char *thread_label(const struct profile *profile, thread_id id);
/* The command, or failing that the pid. */
char *profile_title(const struct profile *profile);
/* "cc1plus ... main.cc": the program's name, and its arguments from the first file on. */
char *brief_command(const char *command);
/* A line of source, with its tabs as spaces. */
char *printable_source(const char *line);

/* "Function", "File" and so on. */
const char *group_title(enum group_by group);
/* A noun for the metric, to follow "no". */
const char *what_is_counted(const struct profile *profile);
