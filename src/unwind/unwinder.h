/* Walks a native stack from a copy, after the thread has gone on. For the sampling thread alone. */
#pragma once

#include "unwind/address_space.h"
#include "unwind/walk.h"

void unwind(struct address_space *space, const struct walk_input *input, struct walk *walk);
