/* One step of a walk, from a frame to its caller. */
#pragma once

#include "unwind/cursor.h"

enum { MAX_WALK_DEPTH = 1 << 16 };

void cursor_at_leaf(struct walker *walker, struct walk_cursor *leaf);
enum step step_to_caller(struct walker *walker, const struct walk_cursor *frame,
			 struct walk_cursor *caller);
/* Leaps over native frames that cannot be walked, to where a runtime knows its own to go on. */
bool step_over_gap(struct walker *walker, const struct walk_cursor *frame,
		   struct walk_cursor *caller);

/* Reads a word of the stack. Any result but STEP_DONE is that of the step that needed it. */
enum step step_load(struct walker *walker, uint64_t address, uint64_t *word);
/* Gives the caller's registers by a simple rule, and does not check where they lead. */
enum step step_by_rule(struct walker *walker, const struct walk_cursor *frame,
		       const struct rule *rule, struct registers *restored);
