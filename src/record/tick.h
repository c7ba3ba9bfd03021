/* Decides which threads are looked at, and in which order. */
#pragma once

#include "record/sampler.h"

/* Samples sampler->slot. `weight` is 1, plus the ticks that were missed before this one. */
void tick_run(struct sampler *sampler, int64_t weight);

/* Whether any process is a Python with a GIL. */
bool tick_finds_gil(struct sampler *sampler);

/* What is needed every few milliseconds, however rare the ticks are. */
void tick_chores(struct sampler *sampler);
