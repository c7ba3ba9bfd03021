#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"
#include "unwind/libunwind_step.h"
#include "unwind/regions.h"

/* How long a region is trusted without asking the kernel. */
#define TRUST_NSEC (5 * NSEC_PER_MSEC)
/* Listing takes this long with a thousand mappings, and ticks are lost to it beyond that. */
#define SLOW_LISTING_NSEC (200 * NSEC_PER_USEC)
/* Listings may take one part in this many of the time: for a walk, and with no sign of a change. */
enum { WALK_LISTING_SHARE = 50, IDLE_LISTING_SHARE = 2000 };

struct address_space {
	struct image_pool *pool;
	pid_t pid;
	struct image *jit_image;
	ARRAY(struct region) regions;
	ARRAY(struct code_region) published;
	uint64_t generation;
	bool unloads_libraries;

	int64_t listed_at;
	int64_t listing_nsec;
	int64_t code_size; /* at the last listing if that was slow, else 0 */

	int64_t walk_began_at;
	ARRAY(struct region *) unconfirmed;

	struct libunwind_session *libunwind;
};

static struct jit_owner read_jit_owner(pid_t pid)
{
	struct jit_owner owner = {pid_namespace_inner_id(pid), UNKNOWN_UID};
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", pid);
	/* The fourth id is the one that owns new files. */
	char *uids = (char *)procfs_status_text(status, "Uid");
	for (int i = 0; uids && i < 4; i++)
		owner.uid = (uid_t)strtoul(uids, &uids, 10);
	return owner;
}

struct address_space *address_space_create(struct image_pool *pool, pid_t pid)
{
	struct address_space *space = xcalloc(1, sizeof *space);
	*space = (struct address_space){
		.pool = pool, .pid = pid, .jit_image = image_for_jit(pid, read_jit_owner)};
	return space;
}

static void drop_regions(struct address_space *space)
{
	libunwind_session_destroy(TAKE(space->libunwind));
	array_for_each (region, &space->regions)
		module_release(region->module);
	array_deinit(&space->regions);
	array_deinit(&space->published);
}

void address_space_destroy(struct address_space *space)
{
	if (!space)
		return;
	drop_regions(space);
	array_deinit(&space->unconfirmed);
	image_release(space->jit_image);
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

static bool still_holds(const struct region *region, const struct mapping *mapping)
{
	return mappings_agree(&region->mapping, mapping) &&
	       /* A library that was overwritten and loaded again keeps its inode. */
	       !image_was_rewritten(region->image);
}

static struct region *unchanged_region(const struct address_space *space,
				       const struct mapping *mapping)
{
	struct region *region = region_at(space, mapping->start);
	if (!region || region->needs_reopening || !still_holds(region, mapping))
		return NULL;
	bool same_extent =
		region->mapping.start == mapping->start && region->mapping.end == mapping->end;
	return same_extent ? region : NULL;
}

static bool has_ended(pid_t tid)
{
	AUTO_FREE char *sizes = procfs_read(NULL, "%d/statm", tid);
	return !sizes || sizes[0] == '0';
}

static struct region open_region(struct address_space *space, struct module_source *source,
				 const struct mapping *mapping)
{
	struct module *module = module_acquire(space->pool, source, mapping);
	struct region region = {
		.mapping = *mapping,
		.bias = module ? module_bias(module, mapping) : 0,
		.image = module ? module->image : space->jit_image,
		.module = module,
		.is_fleeting = module && space->unloads_libraries,
	};
	region.mapping.name = NULL;
	if ((module || mapping->inode) && !image_elf(region.image))
		region.needs_reopening = has_ended(source->tid);
	return region;
}

static void note_unloading(struct address_space *space, const struct mapping_list *list)
{
	size_t before = 0, kept = 0;
	array_for_each (region, &space->regions)
		before += region->module != NULL;
	for (size_t i = 0; i < list->mappings.count; i++) {
		const struct mapping *mapping = &list->mappings.items[i];
		const struct region *region = region_at(space, mapping->start);
		kept += region && region->module && still_holds(region, mapping);
	}
	/* When nothing is kept, it was an exec. */
	if (kept < before)
		space->unloads_libraries = kept > 0;
}

static void replace_regions(struct address_space *space, pid_t tid, const struct mapping_list *list)
{
	note_unloading(space, list);
	AUTO(module_source_deinit) struct module_source source = {.pid = space->pid, .tid = tid};
	AUTO_ARRAY ARRAY(struct region) regions = {0};
	for (size_t i = 0; i < list->mappings.count; i++) {
		const struct mapping *mapping = &list->mappings.items[i];
		struct region *old = unchanged_region(space, mapping);
		array_push(&regions, old ? *old : open_region(space, &source, mapping));
		if (old)
			old->module = NULL;
	}

	drop_regions(space);
	array_for_each (region, &regions) {
		array_push(&space->regions, *region);
		array_push(&space->published,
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

/* In KiB, or 0. It leaves out writable code, which walks find for themselves. */
static int64_t read_code_size(pid_t tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	return status ? MAX(procfs_status_number(status, "VmExe") +
				    procfs_status_number(status, "VmLib"),
			    0)
		      : 0;
}

static bool list_regions(struct address_space *space, pid_t tid)
{
	space->code_size = space->listing_nsec > SLOW_LISTING_NSEC ? read_code_size(tid) : 0;
	space->listed_at = now_nsec();
	int64_t cpu_before = clock_nsec(CLOCK_THREAD_CPUTIME_ID);
	AUTO(mapping_list_deinit) struct mapping_list list = {0};
	bool readable = mapping_list_read(&list, tid, MAPPINGS_OF_CODE);
	space->listing_nsec = clock_nsec(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	if (!readable)
		return false;

	if (!is_up_to_date(space, &list))
		replace_regions(space, tid, &list);
	array_for_each (region, &space->regions)
		region->confirmed_at = space->listed_at;
	return true;
}

static bool can_afford_listing(const struct address_space *space, int share)
{
	return now_nsec() - space->listed_at >= space->listing_nsec * share;
}

bool address_space_refresh(struct address_space *space, pid_t tid)
{
	if (space->code_size > 0 && !can_afford_listing(space, IDLE_LISTING_SHARE) &&
	    read_code_size(tid) == space->code_size)
		return true;
	return list_regions(space, tid);
}

uint64_t address_space_generation(const struct address_space *space)
{
	return space->generation;
}

size_t address_space_regions(const struct address_space *space, const struct code_region **regions)
{
	*regions = space->published.items;
	return space->published.count;
}

void address_space_begin_walk(struct address_space *space)
{
	space->walk_began_at = now_nsec();
}

const struct region *address_space_find(struct address_space *space, uint64_t address)
{
	struct region *region = region_at(space, address);
	if (region && !region->address_to_confirm &&
	    (region->is_fleeting || space->walk_began_at - region->confirmed_at > TRUST_NSEC)) {
		region->address_to_confirm = address;
		array_push(&space->unconfirmed, region);
	}
	return region;
}

enum verdict { STANDS, OUT_OF_DATE, CANNOT_ASK };

/*
 * A region that has merely gone stands, as do those of a process that has: a stack that leads
 * through it was copied while it was there.
 */
static enum verdict ask_kernel(struct address_space *space, pid_t tid, uint64_t stray_address)
{
	AUTO_CLOSE int maps_fd = procfs_open("%d/maps", tid);
	if (maps_fd < 0)
		return STANDS;
	struct mapping mapping;
	enum mapping_answer answer =
		stray_address ? mapping_query(maps_fd, stray_address, &mapping) : MAPPING_ABSENT;
	if (answer == MAPPING_FOUND)
		return OUT_OF_DATE;
	array_for_each (region, &space->unconfirmed) {
		answer = mapping_query(maps_fd, (*region)->address_to_confirm, &mapping);
		if (answer == MAPPING_FOUND && !still_holds(*region, &mapping))
			return OUT_OF_DATE;
		if (answer != MAPPING_ABSENT)
			(*region)->confirmed_at = space->walk_began_at;
	}
	return answer == MAPPING_CANNOT_ASK ? CANNOT_ASK : STANDS;
}

bool address_space_confirm_walk(struct address_space *space, pid_t tid, uint64_t stray_address)
{
	if (space->unconfirmed.count == 0 && !stray_address)
		return true;
	enum verdict verdict = ask_kernel(space, tid, stray_address);
	array_for_each (region, &space->unconfirmed)
		(*region)->address_to_confirm = 0;
	space->unconfirmed.count = 0;

	uint64_t generation = space->generation;
	if (verdict == OUT_OF_DATE ||
	    (verdict == CANNOT_ASK && can_afford_listing(space, WALK_LISTING_SHARE)))
		list_regions(space, tid);
	return generation == space->generation;
}

struct libunwind_session *address_space_libunwind(struct address_space *space)
{
	if (!space->libunwind)
		space->libunwind = libunwind_session_create();
	return space->libunwind;
}
