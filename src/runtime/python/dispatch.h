/* CPython's own functions that only run bytecode or pass a call on. */
#pragma once

#include <stdbool.h>

bool python_is_dispatch(const char *name);
bool python_is_evaluation_loop(const char *name);
