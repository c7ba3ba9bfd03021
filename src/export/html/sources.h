/* The source text that a page holds, which is none unless it is asked for. */
#pragma once

#include "export/writers.h"

#include <jansson.h>

/* A Listing of page/unpack.js for each function. Returns NULL if --source names none. */
json_t *pack_sources(const struct document *document, struct error *error);
