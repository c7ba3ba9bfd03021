/* Slices of a runtime's file, by its own addresses. Each is empty where the file has nothing. */
#pragma once

#include "image/bytes.h"
#include "image/image.h"

/* Up to the end of the segment. */
static inline struct bytes file_bytes_at(const struct image *image, uint64_t address)
{
	struct bytes bytes = {0};
	bytes.data = image_bytes_at(image, address, &bytes.size);
	return bytes;
}

/* At most `size` bytes. */
static inline struct bytes file_bytes_slice(const struct image *image, uint64_t address,
					    uint64_t size)
{
	return bytes_slice(file_bytes_at(image, address), 0, size);
}

/* Up to the end of the segment, whatever the symbol's size. */
static inline struct bytes file_bytes_at_symbol(struct image *image, const char *name)
{
	uint64_t address;
	return image_find_symbol(image, name, &address, NULL) ? file_bytes_at(image, address)
							      : (struct bytes){0};
}

static inline struct bytes file_bytes_of_section(struct image *image, const char *name)
{
	uint64_t address, size;
	return image_find_section(image, name, &address, &size)
		       ? file_bytes_slice(image, address, size)
		       : (struct bytes){0};
}
