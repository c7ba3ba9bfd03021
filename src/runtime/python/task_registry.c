#include "runtime/python/task_registry.h"

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
	ATTEMPTS = 3,
	TASK_LIMIT = 1 << 22,
	SLOT_LIMIT = 1 << 23,
	COMPARED_SLOTS = 64, /* at a time */
	/* New tasks join at the tail. So many known ones in a row end the search for them. */
	KNOWN_RUN = 16,
	WHOLE_WALK_PERIOD = 256, /* in updates; only such a walk finds all that have left */
	NODE_NEXT_AT = 0,
	NODE_PREVIOUS_AT = 8,
};

/* A task can be in two places at once, while it moves or as copies overlap. */
struct member {
	size_t index; /* in the listing */
	size_t places;
};

struct list_copy {
	address_list tasks; /* oldest first */
	uint64_t update;    /* the latest that saw the list */
};

struct weak_reference {
	uint64_t object, callback;
	int64_t hash;
};

_Static_assert(offsetof(struct weak_reference, hash) == WEAKREF_HASH_AT - WEAKREF_OBJECT_AT, "");

static void list_copy_destroy(struct list_copy *list)
{
	array_deinit(&list->tasks);
	free(list);
}

void task_registry_deinit(struct task_registry *registry)
{
	map_for_each (slot, &registry->members)
		free(slot->value);
	map_for_each (slot, &registry->lists)
		list_copy_destroy(slot->value);
	map_deinit(&registry->members);
	map_deinit(&registry->lists);
	array_deinit(&registry->listing.tasks);
	array_deinit(&registry->scheduled.slots);
	array_deinit(&registry->scheduled.tasks);
	array_deinit(&registry->eager.slots);
	array_deinit(&registry->eager.tasks);
	array_deinit(&registry->fresh_slots);
	array_deinit(&registry->fresh_tasks);
	array_deinit(&registry->tail_prefetch);
	array_deinit(&registry->whole_prefetch);
}

bool task_registry_has(const struct task_registry *registry, uint64_t task)
{
	return map_get(&registry->members, task);
}

static void add_task(struct task_registry *registry, uint64_t task)
{
	struct member *member = map_get(&registry->members, task);
	if (!member) {
		member = xcalloc(1, sizeof *member);
		member->index = registry->listing.tasks.count;
		map_put(&registry->members, task, member);
		array_push(&registry->listing.tasks, task);
		registry->listing.version++;
	}
	member->places++;
}

static void remove_task(struct task_registry *registry, uint64_t task)
{
	address_list *tasks = &registry->listing.tasks;
	struct member *member = map_get(&registry->members, task);
	if (!member || --member->places > 0)
		return;
	struct member *last = map_get(&registry->members, tasks->items[tasks->count - 1]);
	last->index = member->index;
	array_swap_remove(tasks, member->index);
	free(map_remove(&registry->members, task));
	registry->listing.version++;
}

/* Removes and forgets the tasks from an index on. */
static void remove_tasks(struct task_registry *registry, address_list *tasks, size_t first)
{
	while (tasks->count > first)
		remove_task(registry, tasks->items[--tasks->count]);
}

/* A set that grows frees its table, so the copy counts only if the set still has that table. */
static bool copy_slots(const struct inspector *inspector, uint64_t set, set_slot_list *slots)
{
	struct {
		uint64_t mask, table;
	} before, after;
	const struct memory *memory = inspector->live.memory;
	uint64_t header = set + inspector->detected.layout.at.object_size + SET_MASK_AT;
	if (!memory_read(memory, header, &before, sizeof before) || before.mask >= SLOT_LIMIT)
		return false;
	array_reserve(slots, before.mask + 1);
	slots->count = before.mask + 1;
	struct memory_range ranges[] = {
		{before.table, slots->items, slots->count * sizeof *slots->items},
		{header, &after, sizeof after},
	};
	return memory->read(memory, ranges, COUNT_OF(ranges)) == ranges[0].size + sizeof after &&
	       !memcmp(&before, &after, sizeof after);
}

/*
 * Replaces each of these slots' weak references with its task. One that has been freed has no task,
 * and its slot is looked at again next time.
 */
static void resolve_references(const struct inspector *inspector, struct set_copy *copy,
			       const address_list *indices)
{
	const struct memory *memory = inspector->live.memory;
	AUTO_FREE struct weak_reference *found = xcalloc(indices->count + 1, sizeof *found);
	AUTO_FREE struct memory_range *ranges = xcalloc(indices->count + 1, sizeof *ranges);
	for (size_t i = 0; i < indices->count; i++)
		ranges[i] = (struct memory_range){
			copy->slots.items[indices->items[i]].key +
				inspector->detected.layout.at.object_size + WEAKREF_OBJECT_AT,
			&found[i], sizeof *found};
	for (size_t done = 0; done < indices->count; done++) /* past each that cannot be read */
		done += memory->read(memory, ranges + done, indices->count - done) / sizeof *found;
	for (size_t i = 0; i < indices->count; i++) {
		struct set_slot *slot = &copy->slots.items[indices->items[i]];
		bool is_alive = found[i].object && found[i].hash == slot->hash;
		copy->tasks.items[indices->items[i]] = is_alive ? found[i].object : 0;
		if (!is_alive)
			*slot = (struct set_slot){0};
	}
}

static void update_set(struct task_registry *registry, uint64_t set, struct set_copy *copy,
		       bool is_weak)
{
	const struct inspector *inspector = &registry->module->inspector;
	set_slot_list *fresh = &registry->fresh_slots;
	for (int attempt = 1; !copy_slots(inspector, set, fresh); attempt++)
		if (attempt == ATTEMPTS)
			return;

	AUTO_ARRAY address_list replaced = {0}, filled = {0};
	if (fresh->count != copy->slots.count) {
		SWAP(replaced, copy->tasks);
		copy->slots.count = 0;
		array_extend(&copy->slots, fresh->count);
		array_extend(&copy->tasks, fresh->count);
	}
	for (size_t first = 0; first < fresh->count; first += COMPARED_SLOTS) {
		size_t count = MIN(fresh->count - first, COMPARED_SLOTS);
		if (!memcmp(fresh->items + first, copy->slots.items + first,
			    count * sizeof *fresh->items))
			continue;
		for (size_t i = first; i < first + count; i++) {
			struct set_slot slot = fresh->items[i];
			if (!memcmp(&slot, &copy->slots.items[i], sizeof slot))
				continue;
			array_push(&replaced, copy->tasks.items[i]);
			copy->slots.items[i] = slot;
			copy->tasks.items[i] = set_slot_is_used(slot) ? slot.key : 0;
			if (set_slot_is_used(slot))
				array_push(&filled, i);
		}
	}
	if (is_weak && filled.count > 0)
		resolve_references(inspector, copy, &filled);
	array_for_each (index, &filled)
		if (copy->tasks.items[*index])
			add_task(registry, copy->tasks.items[*index]);
	remove_tasks(registry, &replaced, 0);
}

/* Where the oldest tasks of a walk from the tail start in the copy, if it has them in a row. */
static bool find_known_run(const address_list *walked, const address_list *known, size_t *start)
{
	const uint64_t *oldest = &walked->items[walked->count - 1];
	for (size_t i = known->count; i-- > 0;) {
		if (known->items[i] != *oldest)
			continue;
		for (size_t run = 1; run < KNOWN_RUN; run++)
			if (i + run >= known->count || known->items[i + run] != *(oldest - run))
				return false;
		*start = i;
		return true;
	}
	return false;
}

/*
 * Fills `fresh_tasks` by following one kind of link, and returns false if the list broke meanwhile.
 * If `known` is set the walk may end early, and `kept` is then how many of those lie before its
 * end.
 */
static bool walk_list(struct task_registry *registry, uint64_t head, int32_t link_at,
		      const address_list *known, size_t *kept)
{
	struct inspector *inspector = &registry->module->inspector;
	address_list *walked = &registry->fresh_tasks;
	int32_t back_at = NODE_NEXT_AT + NODE_PREVIOUS_AT - link_at;
	uint64_t last = head, cycle_mark = 0; /* moved at each power of two */
	walked->count = *kept = 0;
	for (uint64_t node; (node = python_read_word(inspector->target, last, link_at)) != head;
	     last = node) {
		uint64_t task = node - (uint64_t)registry->module->node_at;
		/* The head is copied apart from the nodes, so its neighbour may not link back. */
		if (!node || node == cycle_mark || walked->count == TASK_LIMIT ||
		    inspector_kind(inspector, task) != KIND_C_TASK ||
		    (last != head && python_read_word(inspector->target, node, back_at) != last))
			return false;
		array_push(walked, task);
		if (!powerof2(walked->count))
			continue;
		cycle_mark = node;
		if (known && walked->count > KNOWN_RUN && find_known_run(walked, known, kept))
			break;
	}
	return true;
}

static void add_unlisted(struct task_registry *registry, struct list_copy *list)
{
	array_for_each (task, &registry->fresh_tasks) {
		if (task_registry_has(registry, *task))
			continue;
		add_task(registry, *task);
		array_push(&list->tasks, *task);
	}
}

static void update_list(struct task_registry *registry, uint64_t head, prefetch_list *prefetch)
{
	struct inspector *inspector = &registry->module->inspector;
	const address_list *walked = &registry->fresh_tasks;
	struct list_copy *list = map_get(&registry->lists, head);
	if (!list) {
		list = xcalloc(1, sizeof *list);
		map_put(&registry->lists, head, list);
	}
	list->update = registry->updates;

	const address_list *known = prefetch == &registry->tail_prefetch ? &list->tasks : NULL;
	size_t kept;
	for (int attempt = 1; !walk_list(registry, head, NODE_PREVIOUS_AT, known, &kept);
	     attempt++) {
		if (attempt == ATTEMPTS) { /* take what each end gives, and remove nothing */
			add_unlisted(registry, list);
			walk_list(registry, head, NODE_NEXT_AT, NULL, &kept);
			add_unlisted(registry, list);
			return;
		}
		inspector_snapshot(inspector, prefetch);
	}
	for (size_t i = walked->count; i-- > 0;)
		add_task(registry, walked->items[i]);
	remove_tasks(registry, &list->tasks, kept);
	for (size_t i = walked->count; i-- > 0;)
		array_push(&list->tasks, walked->items[i]);
}

static void drop_unseen_lists(struct task_registry *registry)
{
	AUTO_ARRAY address_list heads = {0};
	map_for_each (slot, &registry->lists)
		if (((struct list_copy *)slot->value)->update != registry->updates)
			array_push(&heads, slot->key);
	array_for_each (head, &heads) {
		struct list_copy *list = map_remove(&registry->lists, *head);
		remove_tasks(registry, &list->tasks, 0);
		list_copy_destroy(list);
	}
}

/* The interpreter's list has the tasks of threads that have ended. */
static void update_lists(struct task_registry *registry, bool is_whole)
{
	struct asyncio_module *module = registry->module;
	struct inspector *inspector = &module->inspector;
	prefetch_list *prefetch = is_whole ? &registry->whole_prefetch : &registry->tail_prefetch;
	inspector_snapshot(inspector, prefetch);
	const state_list *threads = inspector_threads(inspector);
	array_for_each (thread, threads)
		if (thread_state_check(thread, inspector->target))
			update_list(registry, thread->address + module->thread_tasks_at, prefetch);
	update_list(registry, module->interpreter + module->interpreter_tasks_at, prefetch);
	drop_unseen_lists(registry);
}

void task_registry_update(struct task_registry *registry, enum task_search search)
{
	const struct asyncio_module *module = registry->module;
	bool is_whole = registry->updates++ % WHOLE_WALK_PERIOD == 0 || search == TASKS_ALL;
	registry->listing.sign_offset = (size_t)module->inspector.detected.layout.at.object_size +
					(size_t)module->waiter_at;
	registry->listing.sign_size = sizeof(uint64_t);
	if (module->eager_tasks)
		update_set(registry, module->eager_tasks, &registry->eager, false);
	update_set(registry, module->scheduled_tasks, &registry->scheduled, true);
	if (module->node_at)
		update_lists(registry, is_whole);
}
