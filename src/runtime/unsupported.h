/* Tells the user of a runtime that is recognised and cannot be read. */
#pragma once

#include "runtime/runtime.h"

/*
 * `found` is such as "Ruby 2.7", and `known` such as "3.1 to 4.0". It is said once for each `code`,
 * which is a literal.
 */
enum attach_result report_unsupported(const struct runtime *runtime, const char *code,
				      const char *found, const char *known);
