#include "unwind/go_rules.h"

#include "unwind/arch.h"

enum { MAX_DEPTH = 1 << 30 };

bool go_rule(const struct go_table *table, uint64_t address, bool is_return_address,
	     struct rule *rule)
{
	struct go_function function;
	if (!go_table_find(table, address, &function))
		return false;
	const char *name = go_table_name(table, &function);

	int32_t depth = go_table_frame_size(table, &function, address);
	/* Older versions of systemstack keep no frame pointer that leads back. */
	if (is_return_address && (go_name_is(name, "runtime.morestack") ||
				  (depth == 0 && go_name_is(name, "runtime.systemstack")))) {
		*rule = (struct rule){.kind = RULE_GOROUTINE};
		return true;
	}
	/* It starts the scheduler's stack afresh, and never returns to the goroutine. */
	bool left_goroutine = is_return_address && go_name_is(name, "runtime.mcall");
	/* Go marks sigtramp as a top frame only because it cannot unwind signal frames. */
	bool is_top = function.flags & GO_FLAG_TOP_FRAME && !go_name_is(name, "runtime.sigtramp");
	if (is_top || left_goroutine) {
		*rule = (struct rule){.kind = RULE_ROOT};
		return true;
	}

	if (depth < 0 || depth > MAX_DEPTH)
		return false;
	*rule = arch_go_rule(depth);
	if (function.flags & GO_FLAG_WRITES_SP) {
		if (depth > 0)
			*rule = rule_of_frame_pointer(RULE_MAY_SWITCH_STACKS);
		rule->flags |= RULE_GUESSED;
	}
	if (go_name_is(name, "runtime.schedule"))
		rule->flags |= RULE_GO_SCHEDULER;
	/* A signal handler makes it look as if these had been called. */
	if (go_name_is(name, "runtime.asyncPreempt") || go_name_is(name, "runtime.sigpanic"))
		rule->flags |= RULE_CALLER_INTERRUPTED;
	return true;
}
