/* Which inlined method an instruction belongs to, where the debug information does not say. */
#pragma once

#include "runtime/hotspot/blobs.h"

/* Returns 0 for the start of the method. `known_targets` is a cache, which starts empty. */
uint32_t hotspot_estimate_scope(const struct hotspot_blobs *blobs, const struct hotspot_blob *blob,
				uint64_t pc, struct map *known_targets);
