/* Perl 5. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops perl_ops;
