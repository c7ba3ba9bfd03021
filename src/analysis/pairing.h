/*
 * Finds which functions of a baseline are which of a profile. Folders differ between builds and
 * checkouts, so files are paired by as much of the end of their paths as tells them apart.
 */
#pragma once

#include "analysis/profile.h"

/* A new array, by the baseline's frame ids: a frame of the same function in the profile, or 0. */
frame_id *pair_functions(const struct profile *baseline, const struct profile *profile);
