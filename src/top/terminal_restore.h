/* Restores the terminal if a signal that the session does not take ends sprof, as a crash does. */
#pragma once

#include <termios.h>

/* `farewell` is what to write to the terminal. Both are copied. */
void rescue_arm(int fd, const struct termios *modes, const char *farewell);
void rescue_disarm(void);
