#include "unwind/address_space.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/kernel.h"
#include "unwind/jit_images.h"
#include "unwind/jit_rules.h"
#include "unwind/libunwind_step.h"
#include "unwind/region.h"

/* A region is confirmed at most this often, unless it may be unloaded or a walk got lost in it. */
#define CONFIRM_INTERVAL_NSEC (5 * NSEC_PER_MSEC)
/* Listing a thousand mappings takes about this long. A slower listing delays ticks. */
#define SLOW_LISTING_NSEC (200 * NSEC_PER_USEC)
/* Listing may take 1/50 of the time when a walk needs it, and 1/2000 with no sign of a change. */
enum { WALK_LISTING_RATIO = 50, IDLE_LISTING_RATIO = 2000 };

struct address_space {
	struct image_pool *pool;
	struct mapping_source *source;
	struct image *jit_image; /* stands in the regions; walks give one of jit_images */
	struct jit_images jit_images;
	struct jit_rules jit_rules;
	ARRAY(struct region) regions;
	ARRAY(struct code_region) code_regions;
	uint64_t generation;
	bool unloads_libraries;

	int64_t listed_at;
	int64_t listing_nsec;
	int64_t code_size; /* at the last listing */

	int64_t walk_began_at;
	ARRAY(struct region *) unconfirmed; /* during a walk, all that it has used */
	ARRAY(struct mapping_query) queries;

	struct libunwind_session *libunwind;
};

struct address_space *address_space_create(struct image_pool *pool, struct mapping_source *source)
{
	struct address_space *space = xcalloc(1, sizeof *space);
	*space = (struct address_space){
		.pool = pool, .source = source, .jit_image = image_for_jit(source->pid, NULL, 0)};
	return space;
}

static void drop_regions(struct address_space *space)
{
	libunwind_session_destroy(TAKE(space->libunwind));
	array_for_each (region, &space->regions)
		module_release(region->module);
	array_deinit(&space->regions);
	array_deinit(&space->code_regions);
}

void address_space_destroy(struct address_space *space)
{
	if (!space)
		return;
	drop_regions(space);
	array_deinit(&space->unconfirmed);
	array_deinit(&space->queries);
	image_retire(space->jit_image);
	jit_images_deinit(&space->jit_images);
	jit_rules_deinit(&space->jit_rules);
	space->source->destroy(space->source);
	free(space);
}

static struct region *region_at(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high = space->regions.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		struct region *region = &space->regions.items[middle];
		if (address < region->mapping.start)
			high = middle;
		else if (address >= region->mapping.end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

static bool maps_same_code(const struct region *region, const struct mapping *mapping)
{
	return mappings_agree(&region->mapping, mapping) &&
	       /* A library that was overwritten and loaded again keeps its inode. */
	       !image_was_rewritten(region->image);
}

static struct region *unchanged_region(const struct address_space *space,
				       const struct mapping *mapping)
{
	struct region *region = region_at(space, mapping->start);
	if (!region || region->needs_reopening || !maps_same_code(region, mapping))
		return NULL;
	bool same_extent =
		region->mapping.start == mapping->start && region->mapping.end == mapping->end;
	return same_extent ? region : NULL;
}

static bool has_module_in(const struct region *region, uint64_t start, uint64_t end)
{
	return region->module && region->mapping.start < end && start < region->mapping.end;
}

static bool replaces_module(const struct address_space *space, const struct region *region)
{
	const struct mapping *mapping = &region->mapping;
	array_for_each (old, &space->regions) {
		bool was_only_moved = old->module == region->module && old->bias == region->bias;
		if (has_module_in(old, mapping->start, mapping->end) &&
		    !maps_same_code(old, mapping) && !was_only_moved)
			return true;
	}
	return false;
}

static struct region open_region(struct address_space *space, struct module_search *search,
				 const struct mapping *mapping)
{
	uint64_t bias;
	struct module *module = image_pool_acquire(space->pool, search, mapping, &bias);
	struct region region = {
		.mapping = *mapping,
		.bias = bias,
		.image = module ? module->image : space->jit_image,
		.module = module,
		.may_be_unloaded = module && space->unloads_libraries,
	};
	region.replaced_at = replaces_module(space, &region) ? space->listed_at : 0;
	region.mapping.name = NULL;
	if ((module || mapping->inode) && !image_elf(region.image))
		region.needs_reopening =
			space->source->thread_has_ended(space->source, search->tid);
	return region;
}

static void detect_unloading(struct address_space *space, const struct mapping_list *list)
{
	size_t before = 0, kept = 0;
	array_for_each (region, &space->regions)
		before += region->module != NULL;
	for (size_t i = 0; i < list->mappings.count; i++) {
		const struct mapping *mapping = &list->mappings.items[i];
		const struct region *region = region_at(space, mapping->start);
		kept += region && region->module && maps_same_code(region, mapping);
	}
	/* If no module is kept, the cause was an exec and not an unload. */
	if (kept < before)
		space->unloads_libraries = kept > 0;
}

static void replace_regions(struct address_space *space, pid_t tid, const struct mapping_list *list)
{
	detect_unloading(space, list);
	AUTO(module_search_deinit)
	struct module_search search = {.source = space->source, .tid = tid};
	AUTO_ARRAY ARRAY(struct region) regions = {0};
	for (size_t i = 0; i < list->mappings.count; i++) {
		const struct mapping *mapping = &list->mappings.items[i];
		struct region *old = unchanged_region(space, mapping);
		array_push(&regions, old ? *old : open_region(space, &search, mapping));
		if (old)
			old->module = NULL;
	}

	drop_regions(space);
	array_for_each (region, &regions) {
		array_push(&space->regions, *region);
		array_push(&space->code_regions,
			   (struct code_region){region->mapping.start, region->mapping.end,
						region->bias, region->image});
	}
	space->generation++;
}

static bool is_up_to_date(const struct address_space *space, const struct mapping_list *list)
{
	for (size_t i = 0; i < list->mappings.count; i++)
		if (!unchanged_region(space, &list->mappings.items[i]))
			return false;
	return list->mappings.count == space->regions.count;
}

/* The size leaves out writable code. A walk that meets new code of that kind lists the regions. */
static int64_t read_code_size(const struct address_space *space, pid_t tid)
{
	return space->source->code_size(space->source, tid);
}

static bool list_regions(struct address_space *space, pid_t tid)
{
	space->code_size = read_code_size(space, tid);
	space->listed_at = kernel_now();
	int64_t cpu_before = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID);
	AUTO(mapping_list_deinit) struct mapping_list list = {0};
	bool readable = space->source->list(space->source, tid, MAPPINGS_OF_CODE, &list);
	space->listing_nsec = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	if (!readable)
		return false;

	if (!is_up_to_date(space, &list))
		replace_regions(space, tid, &list);
	array_for_each (region, &space->regions)
		region->confirmed_at = space->listed_at;
	return true;
}

static bool listing_is_due(const struct address_space *space, int ratio)
{
	return kernel_now() - space->listed_at >= space->listing_nsec * ratio;
}

bool address_space_refresh(struct address_space *space, pid_t tid)
{
	if (space->listing_nsec > SLOW_LISTING_NSEC && space->code_size > 0 &&
	    !listing_is_due(space, IDLE_LISTING_RATIO) &&
	    read_code_size(space, tid) == space->code_size)
		return true;
	return list_regions(space, tid);
}

void address_space_note_mapping(struct address_space *space, uint64_t start, uint64_t end,
				int64_t time_nsec)
{
	array_for_each (region, &space->regions) {
		if (has_module_in(region, start, end)) {
			region->replaced_at = MAX(region->replaced_at, time_nsec);
			region->confirmed_at = 0;
		}
	}
}

uint64_t address_space_generation(const struct address_space *space)
{
	return space->generation;
}

size_t address_space_regions(const struct address_space *space, const struct code_region **regions)
{
	static const struct code_region none[1];
	*regions = space->code_regions.items ?: none;
	return space->code_regions.count;
}

const struct mapping_source *address_space_source(const struct address_space *space)
{
	return space->source;
}

void address_space_begin_walk(struct address_space *space)
{
	space->walk_began_at = kernel_now();
}

const struct region *address_space_peek(const struct address_space *space, uint64_t address)
{
	return region_at(space, address);
}

const struct region *address_space_find(struct address_space *space, uint64_t address)
{
	struct region *region = region_at(space, address);
	if (region && !region->address_to_confirm) {
		region->address_to_confirm = address;
		array_push(&space->unconfirmed, region);
	}
	return region;
}

int64_t address_space_walk_replaced_at(const struct address_space *space)
{
	int64_t latest = 0;
	array_for_each (region, &space->unconfirmed)
		latest = MAX(latest, (*region)->replaced_at);
	return latest;
}

enum validity { REGIONS_VALID, REGIONS_STALE, REGIONS_UNVERIFIABLE };

/* A header that differs each time is the program's own doing, and counts only once. */
static bool has_new_header(struct address_space *space, pid_t tid, struct region *region)
{
	bool differed = region->header_differs;
	region->header_differs = module_header_differs(region->module, region->bias,
						       space->source->memory(space->source, tid));
	return region->header_differs && !differed;
}

/* Where the source cannot be asked, a load and a replaced library still leave cheap signs. */
static bool shows_change(struct address_space *space, pid_t tid, uint64_t unmapped_pc)
{
	array_for_each (region, &space->unconfirmed)
		if ((*region)->may_be_unloaded && has_new_header(space, tid, *region))
			return true;
	return unmapped_pc && read_code_size(space, tid) != space->code_size;
}

/*
 * A region that was unmapped and not replaced stays valid, as do those of a process that has
 * ended: a stack that leads through it was copied while it was there.
 */
static enum validity query_regions(struct address_space *space, pid_t tid, uint64_t unmapped_pc)
{
	space->queries.count = 0;
	if (unmapped_pc)
		array_push(&space->queries, (struct mapping_query){.address = unmapped_pc});
	array_for_each (region, &space->unconfirmed)
		array_push(&space->queries,
			   (struct mapping_query){.address = (*region)->address_to_confirm});
	if (!space->source->query(space->source, tid, space->queries.items, space->queries.count))
		return REGIONS_VALID;

	const struct mapping_query *query = space->queries.items;
	if (unmapped_pc && query++->answer == MAPPING_FOUND)
		return REGIONS_STALE;
	array_for_each (region, &space->unconfirmed) {
		if (query->answer == MAPPING_FOUND && !maps_same_code(*region, &query->mapping))
			return REGIONS_STALE;
		if (query->answer != MAPPING_ABSENT)
			(*region)->confirmed_at = space->walk_began_at;
		query++;
	}
	if (query[-1].answer != MAPPING_CANNOT_ASK)
		return REGIONS_VALID;
	return shows_change(space, tid, unmapped_pc) ? REGIONS_STALE : REGIONS_UNVERIFIABLE;
}

static void trust_recently_confirmed(struct address_space *space)
{
	for (size_t i = space->unconfirmed.count; i-- > 0;) {
		struct region *region = space->unconfirmed.items[i];
		if (!region->may_be_unloaded &&
		    space->walk_began_at - region->confirmed_at <= CONFIRM_INTERVAL_NSEC) {
			region->address_to_confirm = 0;
			array_swap_remove(&space->unconfirmed, i);
		}
	}
}

bool address_space_confirm_walk(struct address_space *space, pid_t tid, bool is_lost,
				uint64_t unmapped_pc)
{
	if (!is_lost)
		trust_recently_confirmed(space);
	if (space->unconfirmed.count == 0 && !unmapped_pc)
		return true;
	enum validity validity = query_regions(space, tid, unmapped_pc);
	array_for_each (region, &space->unconfirmed)
		(*region)->address_to_confirm = 0;
	space->unconfirmed.count = 0;

	uint64_t generation = space->generation;
	if (validity == REGIONS_STALE ||
	    (validity == REGIONS_UNVERIFIABLE && listing_is_due(space, WALK_LISTING_RATIO)))
		list_regions(space, tid);
	return generation == space->generation;
}

struct image *address_space_jit_image(struct address_space *space, int64_t time_nsec)
{
	if (!space->source->read_owner)
		return space->jit_image;
	if (!space->jit_images.map) {
		const char *remedy = NULL;
		array_for_each (region, &space->regions)
			remedy = remedy ?: jit_remedy_for(image_path(region->image));
		jit_images_start(&space->jit_images, space->source, remedy);
	}
	return jit_images_at(&space->jit_images, space->source, time_nsec);
}

struct jit_rules *address_space_jit_rules(struct address_space *space)
{
	return &space->jit_rules;
}

struct libunwind_session *address_space_libunwind(struct address_space *space)
{
	if (!space->libunwind && space->source->is_live)
		space->libunwind = libunwind_session_create();
	return space->libunwind;
}
