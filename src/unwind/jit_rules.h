/* Rules for generated code that keeps no frame pointer, inferred from its instructions. */
#pragma once

#include "base/map.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "unwind/rule.h"

/* Those of one process. All zeros is empty. */
struct jit_rules {
	struct map known; /* by PC, and whether that is a return address */
};

void jit_rules_deinit(struct jit_rules *rules);

/* `pc` lies in `code`. Returns NULL, or a rule that is valid until the next call. */
const struct rule *jit_rules_get(struct jit_rules *rules, const struct memory *memory,
				 const struct mapping *code, uint64_t pc, bool is_return_address);
