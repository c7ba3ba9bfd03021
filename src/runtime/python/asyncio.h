/* The tasks of Python's asyncio. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops asyncio_ops;
