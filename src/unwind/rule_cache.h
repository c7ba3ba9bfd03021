/* Caches the unwind rule for each address of an image that a walk has met. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/go_rules.h"

struct rule_cache {
	struct image *image;
	struct map rules;	  /* by PC, and whether that is a return address */
	struct map shapes;	  /* by PC */
	struct map calls;	  /* by a function's entry */
	struct interner distinct; /* the values that the maps point to */
	struct table entries;	  /* results of arch_follow_entry */
	struct cfi cfi;
	struct go_table go;
};

void rule_cache_init(struct rule_cache *cache, struct image *image);
void rule_cache_deinit(struct rule_cache *cache);

/* Never NULL. The rule lasts as long as the cache. */
const struct rule *rule_cache_get(struct rule_cache *cache, uint64_t pc, bool is_return_address);
/* Returns NULL if the shape cannot be inferred from the code. */
const struct frame_shape *rule_cache_shape(struct rule_cache *cache, uint64_t pc);
/* The cached result of arch_follow_entry. */
struct jump_destination rule_cache_follow_entry(struct rule_cache *cache, uint64_t entry,
						uint64_t setup);
/* The cached result of arch_list_calls, with a 0 after it. */
const uint64_t *rule_cache_calls(struct rule_cache *cache, uint64_t entry);
