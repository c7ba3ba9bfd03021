/* Labels for waits. Each is a new string with no control characters. */
#pragma once

#include "model/window.h"

/* A waits_on, cut if it is far too long for a line. */
char *brief_wait(const char *waits_on);
/* That, or failing that "in nanosleep". */
char *wait_label(const struct catalog *catalog, string_id waits_on, string_id syscall);
/* Of a thread: "running", "waiting in read on pipe" and so on. */
char *state_label(const struct catalog *catalog, const struct activity *activity);
