/* The rule for each address of an image that a walk has met, from the best source there is. */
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
	struct interner distinct; /* what those two point to */
	struct table entries;
	struct cfi cfi;
	struct go_table go;
};

void rule_cache_init(struct rule_cache *cache, struct image *image);
void rule_cache_deinit(struct rule_cache *cache);

/* Never NULL. The rule lasts as long as the cache. */
const struct rule *rule_cache_get(struct rule_cache *cache, uint64_t pc, bool is_return_address);
/* Returns NULL if the code does not tell. */
const struct frame_shape *rule_cache_shape(struct rule_cache *cache, uint64_t pc);
/* arch_follow_entry, remembered. */
struct destination rule_cache_follow_entry(struct rule_cache *cache, uint64_t entry,
					   uint64_t setup);
