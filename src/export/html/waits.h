/* What the page needs to say who held what was waited on. */
#pragma once

#include "export/html/numbering.h"

#include <jansson.h>

json_t *pack_waits(const struct profile *profile, const struct numbering *numbering);
