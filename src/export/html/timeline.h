/* The page's tables of what happened when: samples, resident memory and heap blocks. */
#pragma once

#include "export/html/numbering.h"

#include <jansson.h>

/* END_OF_TIME is beyond the integers that JavaScript holds exactly. */
static inline int64_t finite_time(int64_t usec)
{
	return usec == END_OF_TIME ? -1 : usec;
}

/* Sets them in `packed`. It may number more activities, so pack those afterwards. */
void pack_timeline(json_t *packed, const struct profile *profile, struct numbering *numbering);
