/* Measures and shortens printable UTF-8 text, in the columns that it takes on a terminal. */
#pragma once

#include <stddef.h>

int text_width(const char *text);
/* The size in bytes of the longest start of the text that fits. */
size_t fitting_size(const char *text, int width);

/* Each returns a new string, which is the same text if that fits. */
char *fit_start(const char *text, int width);
char *fit_end(const char *text, int width);
/* Drops the folders after the first, and then that, before any of the file's name. */
char *fit_location(const char *location, int width);
/* Falls back on brief_command. */
char *fit_command(const char *command, int width);
/* Drops template arguments and parameters before any of the name itself. */
char *fit_function(const char *name, int width);
