/* Reads the layout of a frame from x86-64 code that has no unwind table, such as musl's. */
#pragma once

#include "unwind/arch.h"

bool x86_infer_rule(const struct image *image, uint64_t pc, bool is_return_address,
		    struct rule *rule);

/* The return address lies `depth` bytes above the stack pointer. */
struct rule x86_rule_at_depth(int32_t depth, uint8_t flags);
