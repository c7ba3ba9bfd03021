/* Every runtime that sprof can read. */
#pragma once

#include "runtime/runtime.h"

/* It ends with NULL. Where a thread has frames of several, the earliest row is shown. */
extern const struct runtime_ops *const runtime_table[];
