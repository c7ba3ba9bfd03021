/* One sample of every thread, with who waits for whose mutex. */
#pragma once

#include "record/sampler.h"

void dump_threads(struct sampler *sampler);
