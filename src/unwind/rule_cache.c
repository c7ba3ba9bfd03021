#include "unwind/rule_cache.h"

/* A huge program meets ever new addresses; starting afresh at this many bounds the memory. */
enum { MAX_CACHED_ADDRESSES = 1 << 17 };

void rule_cache_init(struct rule_cache *cache, struct image *image)
{
	*cache = (struct rule_cache){
		.image = image, .entries = TABLE_OF(struct destination), .cfi = {.image = image}};
	struct elf_view view;
	elf_view_init(&view, image_elf(image));
	go_table_init(&cache->go, &view);
	elf_view_deinit(&view);
}

void rule_cache_deinit(struct rule_cache *cache)
{
	map_deinit(&cache->rules);
	map_deinit(&cache->shapes);
	table_deinit(&cache->entries);
	interner_deinit(&cache->distinct);
	cfi_deinit(&cache->cfi);
}

static bool table_rule(struct rule_cache *cache, uint64_t pc, bool is_return_address,
		       struct rule *rule)
{
	/* A call may be the last instruction of its function, so the rule is the one before. */
	uint64_t address = pc - is_return_address;
	return go_rule(&cache->go, address, is_return_address, rule) ||
	       cfi_rule(&cache->cfi, address, rule);
}

/* An address that follows no call is a return address only where one is planted on purpose. */
static struct rule planted_rule(struct rule_cache *cache, uint64_t pc)
{
	struct rule rule;
	if (table_rule(cache, pc, false, &rule)) {
		if (rule.kind == RULE_ROOT)
			rule.flags |= RULE_TRAMPOLINE;
		if (rule.flags & RULE_TRAMPOLINE)
			return rule;
	} else if (arch_follows_padding(cache->image, pc)) {
		/* V8 has deoptimized frames return to the start of a builtin. */
		return rule_of_frame_pointer(RULE_GUESSED | RULE_TRAMPOLINE);
	}
	return (struct rule){.flags = RULE_NEVER_RETURNED_TO};
}

static struct rule find_rule(struct rule_cache *cache, uint64_t pc, bool is_return_address)
{
	struct rule rule;
	if (!image_elf(cache->image) || image_was_rewritten(cache->image))
		return (struct rule){.kind = RULE_NONE};
	if (arch_trampoline_rule(cache->image, pc, &rule))
		return rule;
	if (is_return_address && !arch_follows_call(cache->image, pc))
		return planted_rule(cache, pc);
	if (table_rule(cache, pc, is_return_address, &rule) ||
	    arch_infer_rule(cache->image, pc, is_return_address, &rule))
		return rule;
	return (struct rule){.kind = RULE_NONE};
}

static const void *remember(struct rule_cache *cache, struct map *map, uint64_t key,
			    const void *value, size_t size)
{
	if (map->count >= MAX_CACHED_ADDRESSES)
		map_deinit(map);
	uint32_t id = interner_add(&cache->distinct, value, size);
	const void *stored = interner_get(&cache->distinct, id)->bytes;
	map_put(map, key, (void *)stored);
	return stored;
}

const struct rule *rule_cache_get(struct rule_cache *cache, uint64_t pc, bool is_return_address)
{
	uint64_t key = pc << 1 | is_return_address;
	const struct rule *known = map_get(&cache->rules, key);
	if (known)
		return known;
	struct rule rule = find_rule(cache, pc, is_return_address);
	return remember(cache, &cache->rules, key, &rule, sizeof rule);
}

const struct frame_shape *rule_cache_shape(struct rule_cache *cache, uint64_t pc)
{
	const struct frame_shape *known = map_get(&cache->shapes, pc);
	if (!known) {
		struct frame_shape shape;
		if (!arch_frame_shape(cache->image, pc, &shape))
			shape = (struct frame_shape){0};
		known = remember(cache, &cache->shapes, pc, &shape, sizeof shape);
	}
	return known->setup ? known : NULL;
}

struct destination rule_cache_follow_entry(struct rule_cache *cache, uint64_t entry, uint64_t setup)
{
	const uint64_t key[] = {entry, setup};
	struct destination *known = table_find(&cache->entries, key, sizeof key);
	if (!known) {
		if (table_count(&cache->entries) >= MAX_CACHED_ADDRESSES)
			table_deinit(&cache->entries);
		known = table_at(&cache->entries, key, sizeof key);
		*known = arch_follow_entry(cache->image, entry, setup);
	}
	return *known;
}
