/* Which image each code address of a process belongs to. For the sampling thread alone. */
#pragma once

#include "image/image.h"

/* Shares images, and the unwind rules cached for them, between processes. */
struct image_pool;

struct image_pool *image_pool_create(void);
void image_pool_destroy(struct image_pool *pool);
/* Lets go of the images that no address space has mapped since the previous trim. */
void image_pool_trim(struct image_pool *pool);

/* An executable mapping. */
struct code_region {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* an address here, less this, is the image's own */
	struct image *image;
};

struct address_space;
struct mapping_source;

/* Takes ownership of the source. */
struct address_space *address_space_create(struct image_pool *pool, struct mapping_source *source);
void address_space_destroy(struct address_space *space);

/* Reads the mappings again through a live thread. Returns false if they cannot be read. */
bool address_space_refresh(struct address_space *space, pid_t tid);

/* Rises whenever the regions change, also when a walk had to refresh them. */
uint64_t address_space_generation(const struct address_space *space);
/* In address order. They hold until the generation changes. */
size_t address_space_regions(const struct address_space *space, const struct code_region **regions);
