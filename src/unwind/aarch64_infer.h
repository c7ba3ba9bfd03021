/* Reads frames from A64 code: for code without unwind tables, and for waiting threads. */
#pragma once

#include "unwind/arch.h"

/* Follows the code to its return or, if it has none, from its prologue. */
bool aarch64_infer_rule(const struct image *image, uint64_t pc, bool is_return_address,
			struct rule *rule);
/* The rule of code that has no frame, and whose return address is still in x30. */
struct rule aarch64_frameless_rule(uint8_t flags);
