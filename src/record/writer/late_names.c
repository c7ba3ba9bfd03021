#include "record/writer/late_names.h"

#include "base/alloc.h"

struct waiting_code {
	struct perf_map *map;
	uint64_t lines_read; /* when they were all last looked up */
	ARRAY(struct jit_address) addresses;
};

static void waiting_code_destroy(struct waiting_code *waiting)
{
	perf_map_release(waiting->map);
	array_deinit(&waiting->addresses);
	free(waiting);
}

void late_names_deinit(struct late_names *names)
{
	map_for_each (slot, &names->waiting)
		waiting_code_destroy(slot->value);
	map_deinit(&names->waiting);
}

void late_names_await(struct late_names *names, struct perf_map *map, struct jit_address code)
{
	struct waiting_code *waiting = map_get(&names->waiting, (uintptr_t)map);
	if (!waiting) {
		waiting = xcalloc(1, sizeof *waiting);
		waiting->map = perf_map_retain(map);
		waiting->lines_read = perf_map_lines_read(map);
		map_put(&names->waiting, (uintptr_t)map, waiting);
	}
	array_push(&waiting->addresses, code);
}

static void look_up(struct waiting_code *waiting, struct run *run)
{
	waiting->lines_read = perf_map_lines_read(waiting->map);
	for (size_t i = waiting->addresses.count; i-- > 0;) {
		struct jit_address code = waiting->addresses.items[i];
		const char *name = perf_map_find(waiting->map, code.address, 0);
		if (name) {
			run_add_late_name(run, code, catalog_add_string(&run->catalog, name));
			array_swap_remove(&waiting->addresses, i);
		}
	}
}

void late_names_update(struct late_names *names, struct run *run, struct interner *refusals)
{
	struct map kept = {0};
	map_for_each (slot, &names->waiting) {
		struct waiting_code *waiting = slot->value;
		bool may_grow = perf_map_may_grow(waiting->map);
		perf_map_update(waiting->map, refusals);
		if (perf_map_lines_read(waiting->map) != waiting->lines_read)
			look_up(waiting, run);
		if (may_grow && waiting->addresses.count > 0)
			map_put(&kept, slot->key, waiting);
		else
			waiting_code_destroy(waiting);
	}
	map_deinit(&names->waiting);
	names->waiting = kept;
}
