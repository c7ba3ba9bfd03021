/* Every source, each after those that its `init` looks up. */
#pragma once

#include "record/source/sampler.h"

/* Ends with NULL. */
extern const struct source_ops *const source_table[];
