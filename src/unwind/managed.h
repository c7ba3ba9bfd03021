/* Managed code: what a runtime generates, and alone knows the frames of. */
#pragma once

#include "unwind/cursor.h"

struct managed_code {
	/* Before each walk, and again if that starts over. */
	void (*begin)(const struct managed_code *code, const struct walk_input *input);
	/*
	 * Is asked first about every frame, and returns STEP_DECLINED for other code. `caller`
	 * comes in empty, and gets the SP, the return address and any other known registers.
	 */
	enum step (*step)(const struct managed_code *code, struct walker *walker,
			  const struct walk_cursor *frame, struct registers *caller);
	/* For a walk that got lost in native code at `sp`: the next managed frame above that. */
	bool (*resume)(const struct managed_code *code, struct walker *walker, uint64_t sp,
		       struct registers *frame);
};
