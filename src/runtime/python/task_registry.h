/*
 * Keeps a list of a process's asyncio tasks up to date. They are in a weak set and a set of eager
 * tasks; from 3.14, those written in C are instead on a linked list in each thread.
 */
#pragma once

#include "runtime/python/asyncio_module.h"

typedef ARRAY(struct set_slot) set_slot_list;

struct set_copy {
	set_slot_list slots;
	address_list tasks; /* by slot; 0 where there is none */
};

/* Set `module` and the listing's version; the rest starts as zeros. */
struct task_registry {
	struct asyncio_module *module;
	struct task_listing listing;
	struct map members; /* by address */
	uint64_t updates;

	struct set_copy scheduled, eager;
	set_slot_list fresh_slots;

	struct map lists; /* by the address of the head */
	address_list fresh_tasks;
	prefetch_list tail_prefetch, whole_prefetch;
};

void task_registry_deinit(struct task_registry *registry);
/* Unless the search is for all, a few tasks that have ended may stay listed for a while. */
void task_registry_update(struct task_registry *registry, enum task_search search);
bool task_registry_has(const struct task_registry *registry, uint64_t task);
