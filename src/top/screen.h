/* The terminal, through curses. */
#pragma once

#include "base/error.h"
#include "top/text_grid.h"

#include <sys/ioctl.h>

struct screen;

/* Checks that the terminal behind `fd` will do, and leaves it as it is. */
struct screen *screen_open(int fd, struct error *error);
void screen_close(struct screen *screen);

/* For poll: readable when there are keys. */
int screen_fd(const struct screen *screen);
struct winsize screen_size(const struct screen *screen);
/* False while another job has the terminal, and once it has hung up. */
bool screen_is_ours(const struct screen *screen);
bool screen_has_hung_up(const struct screen *screen);

/* Between these two the screen is up, and even a crash restores the terminal. */
bool screen_enter(struct screen *screen);
void screen_leave(struct screen *screen);

/* Both need the screen to be up. `afresh` redraws every cell. */
void screen_paint(const struct screen *screen, const struct text_grid *grid, bool afresh);
/* An enum key or a character; NO_KEY if none is waiting. */
int screen_read_key(void);
