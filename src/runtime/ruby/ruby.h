/* CRuby. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops ruby_ops;
