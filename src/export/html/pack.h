/* A profile and its timeline as the page reads them: the PackedRecording of page/unpack.js. */
#pragma once

#include "analysis/profile.h"

#include <jansson.h>

json_t *pack_profile(const struct profile *profile);
