#include "unwind/jit_rules.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "unwind/arch.h"

#include <string.h>

enum {
	BYTES_BEFORE = 4 << 10,
	BYTES_AFTER = 12 << 10,
	FINGERPRINT_BYTES = 32,
	MAX_KNOWN = 1 << 14
};

struct known_rule {
	uint8_t fingerprint[FINGERPRINT_BYTES]; /* the code at the PC, which may be replaced */
	struct rule rule;
};

void jit_rules_deinit(struct jit_rules *rules)
{
	map_for_each (slot, &rules->known)
		free(slot->value);
	map_deinit(&rules->known);
}

static void infer(const struct memory *memory, const struct mapping *code, uint64_t pc,
		  bool is_return_address, struct rule *rule)
{
	uint64_t start = pc - MIN(pc - code->start, BYTES_BEFORE);
	size_t size = MIN(code->end, pc + BYTES_AFTER) - start;
	AUTO_FREE void *bytes = xcalloc(size, 1);
	struct image *copy =
		image_from_code(bytes, memory_read_some(memory, start, bytes, size), start);
	if (!arch_infer_rule(copy, pc, is_return_address, rule))
		rule->kind = RULE_NONE;
	image_release(copy);
}

const struct rule *jit_rules_get(struct jit_rules *rules, const struct memory *memory,
				 const struct mapping *code, uint64_t pc, bool is_return_address)
{
	uint8_t fingerprint[FINGERPRINT_BYTES] = {0};
	/* The last samples of a process are walked after its end. */
	bool is_readable = memory_read_some(memory, pc, fingerprint, sizeof fingerprint) > 0;
	if (rules->known.count >= MAX_KNOWN)
		jit_rules_deinit(rules);
	uint64_t key = pc << 1 | is_return_address;
	struct known_rule *known = map_get(&rules->known, key);
	if (is_readable &&
	    (!known || memcmp(known->fingerprint, fingerprint, sizeof fingerprint) != 0)) {
		known = known ?: xcalloc(1, sizeof *known);
		map_put(&rules->known, key, known);
		memcpy(known->fingerprint, fingerprint, sizeof fingerprint);
		infer(memory, code, pc, is_return_address, &known->rule);
	}
	return known && known->rule.kind == RULE_SIMPLE ? &known->rule : NULL;
}
