#include "heap/attach/routes.h"

#include "base/macros.h"
#include "heap/gate.h"

enum { MOST_RELRO_WORDS = 4096 };

enum destination { TO_ORIGINAL, TO_GATE, TO_SHIM };
/* In the order in which they are led to the gate. */
enum slot_group { OF_PERMANENT, LOADER_CALLS_OF_OTHERS, REST_OF_OTHERS, SLOT_GROUPS };

static uint64_t stub_of(const struct routes *routes, enum hook hook)
{
	return routes->stubs + hook * GATE_STUB_BYTES;
}

static bool leads_to_hook(const struct routes *routes, enum hook hook, uint64_t address)
{
	return address && routes->originals[hook] &&
	       (address == routes->originals[hook] || address == stub_of(routes, hook) ||
		address == routes->wrappers[hook]);
}

static bool is_hookable(const struct routes *routes, enum hook hook)
{
	const struct library *definer = library_list_definer(routes->list, hook);
	if (!definer || (routes->has_own_malloc && (hook < FIRST_MAPPER || hook >= FIRST_OPERATOR)))
		return false;
	if (hook < FIRST_OPERATOR)
		return true;
	/* The program calls its own operators directly. A throwing new is made of its twin. */
	bool throws = hook < HOOK__ZdlPv && (hook - FIRST_OPERATOR) % 2 == 0;
	return definer != routes->list->libraries.items &&
	       (!throws || definer == library_list_definer(routes->list, (int)hook + 1));
}

/* From glibc 2.32 the loader keeps its allocators in pointers that no relocation names. */
static void add_loader_slots(struct routes *routes)
{
	struct library *loader = library_list_loader(routes->list);
	uint64_t words[MOST_RELRO_WORDS], start = roundup(loader->relro.start, sizeof *words);
	size_t size = memory_read_some(&routes->target->memory, start, words,
				       MIN(loader->relro.end - start, sizeof words));
	for (size_t i = 0; i < size / sizeof *words; i++)
		for (enum hook hook = 0; hook <= HOOK_realloc; hook++)
			if (leads_to_hook(routes, hook, words[i]))
				array_push(
					&loader->slots,
					(struct hook_slot){start + i * sizeof *words, hook, false});
}

void routes_find_originals(struct routes *routes)
{
	routes->has_own_malloc =
		library_list_definer(routes->list, HOOK_malloc) == routes->list->libraries.items;
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
		if (!is_hookable(routes, hook))
			continue;
		uint64_t address = library_list_definer(routes->list, hook)->definitions[hook];
		if (address != stub_of(routes, hook))
			routes->originals[hook] = address;
	}
	add_loader_slots(routes);
}

static bool calls_loader(const struct hook_slot *slot)
{
	return slot->hook == HOOK_dlopen || slot->hook == HOOK_dlclose;
}

static void lead(const struct routes *routes, const struct library *library,
		 const struct hook_slot *slot, enum destination destination)
{
	uint64_t goal = stub_of(routes, slot->hook), bias = slot->is_symbol ? library->bias : 0;
	if (destination == TO_ORIGINAL)
		goal = routes->originals[slot->hook];
	else if (destination == TO_SHIM && !slot->is_symbol && !calls_loader(slot))
		goal = routes->wrappers[slot->hook];
	uint64_t now = bias + memory_word(&routes->target->memory, slot->address);
	if (now != goal && leads_to_hook(routes, slot->hook, now))
		memory_write_word(routes->target, slot->address, goal - bias);
}

static enum slot_group group_of(const struct library *library, const struct hook_slot *slot)
{
	if (library->is_permanent)
		return OF_PERMANENT;
	return calls_loader(slot) ? LOADER_CALLS_OF_OTHERS : REST_OF_OTHERS;
}

static void lead_group(const struct routes *routes, enum slot_group group,
		       enum destination destination)
{
	array_for_each (library, &routes->list->libraries)
		array_for_each (slot, &library->slots)
			if (group_of(library, slot) == group)
				lead(routes, library, slot, destination);
}

void routes_lead_to_gate(const struct routes *routes)
{
	for (enum slot_group group = 0; group < SLOT_GROUPS; group++)
		lead_group(routes, group, TO_GATE);
}

void routes_restore(const struct routes *routes)
{
	lead_group(routes, OF_PERMANENT, TO_GATE);
	for (enum slot_group group = SLOT_GROUPS; group-- > 0;)
		lead_group(routes, group, TO_ORIGINAL);
}

void routes_bypass_gate(const struct routes *routes)
{
	lead_group(routes, OF_PERMANENT, TO_SHIM);
}
