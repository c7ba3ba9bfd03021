/* How places and threads are called where a format has only one string for them. */
#pragma once

#include "model/profile.h"

/* A function, or one line of it if lines are told apart. */
struct place {
	const char *function;
	const char *path;   /* "" when unknown */
	const char *module; /* the same */
	int32_t line;	    /* 0 unless lines are told apart */
	language_id language;
	bool interpreted;
};

struct place place_of_frame(const struct catalog *catalog, frame_id id, bool with_line);

/* Each returns a new string with no control characters. */

/* `function`; `function (path)` if interpreted; `function (path:line)` where there is a line. */
char *place_label(const struct place *place);
/* `folder/file:line`, or the name of the module where the line is unknown. */
char *place_location(const struct place *place);
/* `name (tid)`. */
char *thread_label(const struct profile *profile, thread_id id);
/* The command, or failing that the pid. */
char *profile_title(const struct profile *profile);

/* The path's last `count` components. */
const char *path_tail(const char *path, int count);
/* A noun for the metric, to follow "no". */
const char *what_is_counted(const struct profile *profile);
