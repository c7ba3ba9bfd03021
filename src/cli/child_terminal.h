/*
 * Gives a launched command a terminal of its own in place of the one that top draws on. It then
 * buffers its output as it would have, and reads none of top's keys. What it writes is held in a
 * nameless file while the screen is up, and passed on at other times.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct child_terminal;

/* Fills in those of `standard_fds` that lead to `terminal`. Output is held from the start. */
struct child_terminal *child_terminal_open(int terminal, int standard_fds[3], struct error *error);
/* Passes on all that is left. Processes that outlive the command can go on writing. */
void child_terminal_close(struct child_terminal *pty);

void child_terminal_hold(struct child_terminal *pty);
/* Writes out what was held, and says how much could not be. */
void child_terminal_release(struct child_terminal *pty);
uint64_t child_terminal_held_bytes(const struct child_terminal *pty);
/* Takes over the size of the real terminal. */
void child_terminal_resize(const struct child_terminal *pty);
