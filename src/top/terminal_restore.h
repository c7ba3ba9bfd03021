/* Restores the terminal if a signal that the session does not take ends sprof, as a crash does. */
#pragma once

#include <termios.h>

/* `reset_sequence` is what to write to the terminal. It and the modes are copied. */
void terminal_restore_arm(int fd, const struct termios *modes, const char *reset_sequence);
void terminal_restore_disarm(void);
