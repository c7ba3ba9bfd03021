/* The strings of Java and JavaScript, which are UTF-16 or, where that will do, Latin-1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A new string. Units have two bytes if `is_wide`. A zero or a lone surrogate becomes U+FFFD. */
char *utf8_from_units(const void *units, size_t count, bool is_wide);
