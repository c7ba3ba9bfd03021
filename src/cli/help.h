/* The short --help of the commands that have too many options for one screen. */
#pragma once

#include <getopt.h>

/* Explains the options that are typed most, and names the others of `all`. */
void help_print_brief(const char *command, const struct option *all);
