/* V8, as Node has it. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops v8_ops;
