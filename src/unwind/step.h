/* One step of a walk, from a frame to its caller. */
#pragma once

#include "unwind/cursor.h"

enum { MAX_WALK_DEPTH = 1 << 16 };

void cursor_at_leaf(struct walker *walker, struct walk_cursor *leaf);
enum step step_to_caller(struct walker *walker, const struct walk_cursor *frame,
			 struct walk_cursor *caller);
