/* The few frames by which a reader knows a stack. */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

enum { CALL_SITE_DEPTH = 5 };

/* Innermost first, and padded with zeros. */
struct call_site {
	frame_id frames[CALL_SITE_DEPTH];
};

/*
 * It starts at main_frame_of, and has only the user's own callers if there are any. A task with no
 * frame of the user's starts at its entry function, since those beyond are not the task's.
 */
struct call_site call_site_of(const struct catalog *catalog, const struct activity *activity);

/* The same as places, which makes a key. */
struct site_places {
	place_id places[CALL_SITE_DEPTH];
};

struct site_places places_of_site(struct place_table *places, struct call_site site);
