#include "unwind/go_rules.h"

#include "unwind/arch.h"

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2, RECORD_NAME_OFFSET = 4, MAX_DEPTH = 1 << 30 };

/* Some Go versions add ".abi0" to the names of assembly functions. */
static bool is_named(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);
	return name && strncmp(name, wanted, length) == 0 &&
	       (name[length] == '\0' || strcmp(name + length, ".abi0") == 0);
}

bool go_rule(const struct go_table *table, uint64_t address, bool is_return_address,
	     struct rule *rule)
{
	struct go_function function;
	if (!go_table_find(table, address, &function))
		return false;
	const char *name = bytes_string(table->function_names,
					BYTES_GET(uint32_t, function.record, RECORD_NAME_OFFSET));

	int32_t depth = go_table_frame_size(table, &function, address);
	/* Older versions of systemstack keep no frame pointer that leads back. */
	if (is_return_address && (is_named(name, "runtime.morestack") ||
				  (depth == 0 && is_named(name, "runtime.systemstack")))) {
		*rule = (struct rule){.kind = RULE_GOROUTINE};
		return true;
	}
	/* It starts the scheduler's stack afresh, and never returns to the goroutine. */
	bool left_goroutine = is_return_address && is_named(name, "runtime.mcall");
	/* Go marks sigtramp as a top frame only because it cannot unwind signal frames. */
	bool is_top = function.flags & FLAG_TOP_FRAME && !is_named(name, "runtime.sigtramp");
	if (is_top || left_goroutine) {
		*rule = (struct rule){.kind = RULE_ROOT};
		return true;
	}

	if (depth < 0 || depth > MAX_DEPTH)
		return false;
	*rule = arch_go_rule(depth);
	if (function.flags & FLAG_WRITES_SP) {
		if (depth > 0)
			*rule = rule_of_frame_pointer(RULE_MAY_SWITCH_STACKS);
		rule->flags |= RULE_GUESSED;
	}
	if (is_named(name, "runtime.schedule"))
		rule->flags |= RULE_GO_SCHEDULER;
	/* A signal handler makes it look as if these had been called. */
	if (is_named(name, "runtime.asyncPreempt") || is_named(name, "runtime.sigpanic"))
		rule->flags |= RULE_CALLER_INTERRUPTED;
	return true;
}
