/* A profile and its timeline as the page reads them: the PackedRecording of page/unpack.js. */
#pragma once

#include "export/writers.h"

#include <jansson.h>

/* The profile, and after it any baseline. */
json_t *pack_document(const struct document *document, struct error *error);
