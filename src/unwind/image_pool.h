/*
 * Shares images, and the unwind rules cached for them, between processes. For a mapping it finds
 * the very file that was mapped, never one that has replaced it at its path.
 */
#pragma once

#include <stdint.h>

struct image_pool;
struct mapping;
struct module;
struct module_search;

struct image_pool *image_pool_create(void);
void image_pool_destroy(struct image_pool *pool);
/* Retires the images that no address space has mapped since the previous trim. */
void image_pool_trim(struct image_pool *pool);

/* Returns NULL for code that was generated at run time. Give the result to module_release. */
struct module *image_pool_acquire(struct image_pool *pool, struct module_search *search,
				  const struct mapping *mapping, uint64_t *bias);
