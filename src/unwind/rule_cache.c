#include "unwind/rule_cache.h"

#include "unwind/greenlet.h"

/* A cache is emptied at this many addresses, which bounds its memory in a huge program. */
enum { MAX_CACHED_ADDRESSES = 1 << 17 };

void rule_cache_init(struct rule_cache *cache, struct image *image)
{
	*cache = (struct rule_cache){.image = image,
				     .entries = TABLE_OF(struct jump_destination),
				     .cfi = {.image = image}};
	struct elf_view view;
	elf_view_init(&view, image_elf(image));
	go_table_init(&cache->go, &view);
	elf_view_deinit(&view);
}

void rule_cache_deinit(struct rule_cache *cache)
{
	map_deinit(&cache->rules);
	map_deinit(&cache->shapes);
	map_deinit(&cache->calls);
	table_deinit(&cache->entries);
	interner_deinit(&cache->distinct);
	cfi_deinit(&cache->cfi);
}

static bool table_rule(struct rule_cache *cache, uint64_t pc, bool is_return_address,
		       struct rule *rule)
{
	/* A call may end its function, so a return address is looked up one byte earlier. */
	uint64_t address = pc - is_return_address;
	return go_rule(&cache->go, address, is_return_address, rule) ||
	       cfi_rule(&cache->cfi, address, rule);
}

/* An address that follows no call is a valid return address only if it is a trampoline. */
static struct rule rule_without_call(struct rule_cache *cache, uint64_t pc)
{
	struct rule rule;
	if (table_rule(cache, pc, false, &rule)) {
		if (rule.kind == RULE_ROOT)
			rule.flags |= RULE_TRAMPOLINE;
		if (rule.flags & RULE_TRAMPOLINE)
			return rule;
	} else if (arch_follows_padding(cache->image, pc)) {
		/* V8 makes deoptimized frames return to the start of a builtin. */
		return rule_of_frame_pointer(RULE_GUESSED | RULE_TRAMPOLINE);
	}
	return (struct rule){.flags = RULE_NOT_A_RETURN_ADDRESS};
}

static struct rule find_rule(struct rule_cache *cache, uint64_t pc, bool is_return_address)
{
	struct rule rule;
	if (!image_elf(cache->image) || image_is_header_only(cache->image) ||
	    image_was_rewritten(cache->image))
		return (struct rule){.kind = RULE_NONE};
	if (arch_trampoline_rule(cache->image, pc, &rule))
		return rule;
	if (is_return_address && arch_is_fiber_end(cache->image, pc))
		return (struct rule){.kind = RULE_ROOT, .flags = RULE_TRAMPOLINE};
	if (is_return_address && !arch_follows_call(cache->image, pc))
		return rule_without_call(cache, pc);
	if (is_return_address && is_greenlet_root(cache->image, pc))
		return (struct rule){.kind = RULE_ROOT};
	if (table_rule(cache, pc, is_return_address, &rule) ||
	    arch_infer_rule(cache->image, pc, is_return_address, &rule))
		return rule;
	return (struct rule){.kind = RULE_NONE};
}

static const void *cache_value(struct rule_cache *cache, struct map *map, uint64_t key,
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
	return cache_value(cache, &cache->rules, key, &rule, sizeof rule);
}

const struct frame_shape *rule_cache_shape(struct rule_cache *cache, uint64_t pc)
{
	const struct frame_shape *known = map_get(&cache->shapes, pc);
	if (!known) {
		struct frame_shape shape;
		if (!arch_frame_shape(cache->image, pc, &shape))
			shape = (struct frame_shape){0};
		known = cache_value(cache, &cache->shapes, pc, &shape, sizeof shape);
	}
	return known->setup ? known : NULL;
}

struct jump_destination rule_cache_follow_entry(struct rule_cache *cache, uint64_t entry,
						uint64_t setup)
{
	const uint64_t key[] = {entry, setup};
	struct jump_destination *known = table_find(&cache->entries, key, sizeof key);
	if (!known) {
		if (table_count(&cache->entries) >= MAX_CACHED_ADDRESSES)
			table_deinit(&cache->entries);
		known = table_at(&cache->entries, key, sizeof key);
		*known = arch_follow_entry(cache->image, entry, setup);
	}
	return *known;
}

const uint64_t *rule_cache_calls(struct rule_cache *cache, uint64_t entry)
{
	const uint64_t *known = map_get(&cache->calls, entry);
	if (known)
		return known;
	AUTO_ARRAY return_list returns = {0};
	arch_list_calls(cache->image, entry, &returns);
	array_push(&returns, 0);
	return cache_value(cache, &cache->calls, entry, returns.items,
			   returns.count * sizeof *returns.items);
}
