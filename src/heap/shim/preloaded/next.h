/*
 * Finds the functions that the program would call without the shim. Each can be called at any
 * time: the first call of an allocator looks them all up.
 */
#pragma once

#include "heap/shim/shim.h"

/* Looks the functions up, unless that has begun. Returns whether the lookup has finished. */
bool next_find(void);
