/* What frames are grouped by when they are counted. */
#pragma once

#include "model/catalog.h"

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
