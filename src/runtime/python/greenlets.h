/* Python's suspended greenlets. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops greenlets_ops;
