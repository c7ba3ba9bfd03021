/* Tells the user's own code from that of the system, a language's library or installed packages. */
#pragma once

#include "model/catalog.h"

/* Judged by its path, module and name, unless the frame's `owner` says. */
bool frame_is_own(const struct catalog *catalog, const struct frame *frame);
/* The innermost such frame, or 0. */
frame_id nearest_own_frame(const struct catalog *catalog, struct stack stack);

/* Whether the module is an interpreter or its library. */
bool module_is_interpreter(const char *module);
