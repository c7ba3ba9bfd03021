/* The engine's native functions that mixed stacks hide. */
#pragma once

#include <stdbool.h>

bool php_is_dispatch(const char *name);
bool php_is_evaluation_loop(const char *name);
