/* Labels for places and threads, where a format has only one string for them. */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

/* Each returns a new string with no control characters. */

/* `function`, or `function (path)` if it needs that; `function (path:line)` if there is a line. */
char *place_label(const struct place *place);
/* `folder/file:line`, or the name of the module where the line is unknown. */
char *place_location(const struct place *place);
/* `name (tid)`; `name (of pid)` for tid 0, which any process may have. */
char *thread_label(const struct profile *profile, thread_id id);
/* The command, or failing that the pid. */
char *profile_title(const struct profile *profile);

/* The path's last `count` components. */
const char *path_tail(const char *path, int count);
/* A noun for the metric, to follow "no". */
const char *what_is_counted(const struct profile *profile);
