#include "runtime/python/gc_objects.h"

enum {
	LIST_COUNT = GC_GENERATION_COUNT + 1,
	NEXT_AT = 0,
	PREVIOUS_AT = 8,
	LINK_FLAGS = 3,
	OBJECT_LIMIT = 1 << 27,
	CACHED_PAGES = 2048,
	TRAIL_LENGTH = 1024,
	REPAIR_LIMIT = 1000,
};

struct heap_walk {
	struct inspector *inspector;
	enum object_kind kind;
	address_list *objects;
	struct map found;
	uint64_t heads[LIST_COUNT];
	prefetch_list pages;
	size_t objects_left;
	int repairs_left;
};

static void forget_pages(struct heap_walk *walk)
{
	walk->pages.count = 0;
	inspector_snapshot(walk->inspector, &walk->pages);
}

static uint64_t read_link(const struct heap_walk *walk, uint64_t node, int offset)
{
	return python_read_word(walk->inspector->target, node, offset) & ~(uint64_t)LINK_FLAGS;
}

/* Gives 0 unless the next node links back. */
static uint64_t next_node(const struct heap_walk *walk, uint64_t node)
{
	uint64_t next = read_link(walk, node, NEXT_AT);
	return next && read_link(walk, next, PREVIOUS_AT) == node ? next : 0;
}

static bool is_head(const struct heap_walk *walk, uint64_t node)
{
	for (size_t i = 0; i < LIST_COUNT; i++)
		if (walk->heads[i] == node)
			return true;
	return false;
}

static void visit(struct heap_walk *walk, uint64_t object)
{
	if (inspector_kind(walk->inspector, object) == walk->kind &&
	    !map_get(&walk->found, object)) {
		map_put(&walk->found, object, walk);
		array_push(walk->objects, object);
	}
}

/*
 * Where an object has been freed, the walk goes back to the latest that is still linked. It ends at
 * another head if a collection moved the objects to an older list, which is walked later.
 */
static bool walk_list(struct heap_walk *walk, uint64_t head)
{
	uint64_t trail[TRAIL_LENGTH];
	size_t length = 0, oldest = 0; /* the trail is a ring */
	uint64_t cycle_mark = 0;       /* a collection has lists of its own, with other heads */
	for (uint64_t node = head; walk->objects_left > 0; walk->objects_left--) {
		if (walk->pages.count >= CACHED_PAGES)
			forget_pages(walk);
		uint64_t next = next_node(walk, node);
		if (!next) {
			if (--walk->repairs_left < 0)
				return false;
			forget_pages(walk);
			while (length > oldest &&
			       !next_node(walk, trail[(length - 1) % TRAIL_LENGTH]))
				length--;
			cycle_mark = 0;
			node = length > oldest ? trail[(length - 1) % TRAIL_LENGTH] : head;
			continue;
		}
		if (is_head(walk, next) || next == cycle_mark)
			return next != cycle_mark;
		if (powerof2(length))
			cycle_mark = next;
		visit(walk, next + GC_HEAD_SIZE);
		node = trail[length++ % TRAIL_LENGTH] = next;
		oldest = MAX(oldest, length - MIN(length, TRAIL_LENGTH));
	}
	return false;
}

bool gc_objects_find(struct inspector *inspector, uint64_t interpreter, enum object_kind kind,
		     address_list *objects)
{
	const struct task_layout *layout = inspector->layout;
	uint64_t state = interpreter +
			 (layout->gc.published_state
				  ? python_read_word(inspector->live, inspector->detected.address,
						     layout->gc.published_state)
				  : (uint64_t)layout->gc.state);
	struct heap_walk walk = {inspector, kind, objects, .objects_left = OBJECT_LIMIT,
				 .repairs_left = REPAIR_LIMIT};
	for (size_t i = 0; i < GC_GENERATION_COUNT; i++)
		walk.heads[i] = state + layout->gc.generations + i * GC_GENERATION_SIZE;
	walk.heads[GC_GENERATION_COUNT] = state + layout->gc.permanent;

	bool is_whole = true;
	for (size_t i = 0; i < LIST_COUNT; i++) {
		forget_pages(&walk);
		is_whole &= walk_list(&walk, walk.heads[i]);
	}
	inspector_go_live(inspector);
	array_deinit(&walk.pages);
	map_deinit(&walk.found);
	return is_whole;
}
