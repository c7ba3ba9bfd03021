/*
 * Finds the frame pointer of a waiting thread, for which the kernel shows only the SP and PC.
 *
 * In a frame of fixed size the prologue tells where it points. Otherwise the stack is searched
 * for the frame record. The space that alloca reserved may hold stale records of finished calls:
 *
 *     SP -> | alloca: ... stale FP, stale return address ... | locals | FP, return address |
 *                                                                       ^ wanted
 */
#pragma once

#include "unwind/step.h"

/* Steps from a frame that needs its frame pointer. Fails rather than pick one of two callers. */
bool recover_frame_pointer(struct walker *walker, const struct walk_cursor *frame, bool may_search,
			   struct walk_cursor *caller);
