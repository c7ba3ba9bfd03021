/* Go's goroutines. Its threads need no runtime, as their stacks are native. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops go_ops;
