/*
 * Gives a launched command a terminal of its own in place of the one that top draws on. It then
 * buffers its output as it would have, and reads none of top's keys. What it writes is held in a
 * nameless file while the screen is up, and passed on at other times.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct capture;

/* Fills in those of `standard_fds` that lead to `terminal`. It starts out holding. */
struct capture *capture_open(int terminal, int standard_fds[3], struct error *error);
/* Passes on all that is left. Processes that outlive the command can go on writing. */
void capture_close(struct capture *capture);

void capture_hold(struct capture *capture);
/* Writes out what was held, and says how much could not be. */
void capture_release(struct capture *capture);
uint64_t capture_held_bytes(const struct capture *capture);
/* Takes over the size of the real terminal. */
void capture_resize(const struct capture *capture);
