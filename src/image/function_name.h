/* Turns a linker symbol into the function's name in the source. */
#pragma once

#include <stdbool.h>

/* No name is longer. */
enum { MAX_NAME_LENGTH = 4096 };

bool symbol_is_mangled(const char *symbol);

/*
 * A new string: demangled, and without parameters, hash, symbol version, or the suffix that a
 * compiler gives to a piece or a copy of the function.
 */
char *function_name_of(const char *symbol);
