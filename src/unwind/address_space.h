/* Which image each code address of a process belongs to. For the sampling thread alone. */
#pragma once

#include "image/image.h"
#include "unwind/image_pool.h"

/* An executable mapping. */
struct code_region {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* the run-time address minus the image's own */
	struct image *image;
};

struct address_space;
struct jit_rules;
struct libunwind_session;
struct mapping_source;
struct region;

/* Takes ownership of the source. */
struct address_space *address_space_create(struct image_pool *pool, struct mapping_source *source);
void address_space_destroy(struct address_space *space);

/* Reads the mappings again through a live thread. Returns false if they cannot be read. */
bool address_space_refresh(struct address_space *space, pid_t tid);

/* Code was mapped here at this time, in the place of any library that the regions still show. */
void address_space_note_mapping(struct address_space *space, uint64_t start, uint64_t end,
				int64_t time_nsec);

/* Rises whenever the regions change, also when a walk had to refresh them. */
uint64_t address_space_generation(const struct address_space *space);
/* The regions are in address order, and valid until the generation changes. */
size_t address_space_regions(const struct address_space *space, const struct code_region **regions);
/* Outside a walk, and so unconfirmed. Returns NULL outside every region. */
const struct region *address_space_peek(const struct address_space *space, uint64_t address);

/* The rest is for the unwinder. */

const struct mapping_source *address_space_source(const struct address_space *space);

/*
 * A walk uses the regions as they were last read. Those that it used are confirmed afterwards,
 * because a library may have been unloaded and another loaded at its address.
 */
void address_space_begin_walk(struct address_space *space);
/* Returns NULL outside every region. */
const struct region *address_space_find(struct address_space *space, uint64_t address);
/* The latest time at which code that the walk used was found in the place of other code; or 0. */
int64_t address_space_walk_replaced_at(const struct address_space *space);
/*
 * Returns false if the regions were out of date. They have then been read again, and the walk must
 * be repeated. `unmapped_pc` is a PC that the walk found in no region, or 0.
 */
bool address_space_confirm_walk(struct address_space *space, pid_t tid, bool is_lost,
				uint64_t unmapped_pc);

/* The image of generated code as it was at a time, where 0 is now. Valid until the next call. */
struct image *address_space_jit_image(struct address_space *space, int64_t time_nsec);
struct jit_rules *address_space_jit_rules(struct address_space *space);

/* Valid until the regions change. NULL unless the process is live. */
struct libunwind_session *address_space_libunwind(struct address_space *space);
