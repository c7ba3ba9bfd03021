/*
 * A greenlet runs on its thread's C stack, below the place where it was first switched to. What
 * lies above that belongs to other greenlets, so its walk must end there.
 */
#pragma once

#include "image/image.h"

/* True for the return address of the call that runs a greenlet's function. */
bool is_greenlet_root(struct image *image, uint64_t return_address);
