/* Charges each lock's waiters to its holder, or to the last of a chain of holders that wait. */
#pragma once

#include "record/source/sampler.h"

struct holders_source;

struct holders_source *holders_source_of(const struct sampler *sampler);

/* Follows the polls of a tick, or of slots that were slept through. */
void holders_charge(struct holders_source *holders);
