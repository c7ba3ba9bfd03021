/* Which frames a thread shows while it runs a runtime's code. At other times they are native. */
#pragma once

#include <stddef.h>

enum frame_kind { FRAMES_RUNTIME, FRAMES_MIXED, FRAMES_NATIVE, FRAMES_PYTHON };

/* The one language whose frames are shown, or NULL for any. */
static inline const char *frame_kind_language(enum frame_kind kind)
{
	return kind == FRAMES_PYTHON ? "python" : NULL;
}
