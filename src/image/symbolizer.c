#include "image/symbolizer.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "image/elf_names.h"
#include "image/perf_map.h"

/* The cached names of one image. Either `elf` or `jit` is set. */
struct image_names {
	struct image *image;
	struct elf_names *elf;
	struct perf_map *jit;
	bool used; /* since the previous trim */
};

struct symbolizer {
	struct debuginfod *debuginfod;
	struct map images; /* by the image's address */
	struct locations locations;
};

static struct image_names *names_of(struct symbolizer *symbolizer, struct image *image)
{
	struct image_names *names = map_get(&symbolizer->images, (uintptr_t)image);
	if (!names) {
		names = xcalloc(1, sizeof *names);
		names->image = image_retain(image);
		if (image_is_jit(image))
			names->jit = perf_map_create(image_pid(image), image_jit_owner(image));
		else
			names->elf = elf_names_create(image, symbolizer->debuginfod);
		map_put(&symbolizer->images, (uintptr_t)image, names);
	}
	names->used = true;
	return names;
}

static void image_names_destroy(struct image_names *names)
{
	elf_names_destroy(names->elf);
	perf_map_destroy(names->jit);
	image_release(names->image);
	free(names);
}

struct symbolizer *symbolizer_create(bool use_debuginfod)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
	symbolizer->debuginfod = use_debuginfod ? debuginfod_create() : NULL;
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	map_for_each (slot, &symbolizer->images)
		image_names_destroy(slot->value);
	map_deinit(&symbolizer->images);
	locations_deinit(&symbolizer->locations);
	debuginfod_destroy(symbolizer->debuginfod);
	free(symbolizer);
}

size_t symbolizer_describe(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   const struct source_location **locations)
{
	locations_clear(&symbolizer->locations);
	struct image_names *names = names_of(symbolizer, image);
	if (names->elf) {
		elf_names_describe(names->elf, address, &symbolizer->locations);
	} else {
		const char *name = perf_map_find(names->jit, address) ?: image_path(image);
		locations_add(&symbolizer->locations, xstrdup(name), NULL, 0, 0);
	}
	*locations = symbolizer->locations.list.items;
	return symbolizer->locations.list.count;
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
	struct map kept = {0};
	map_for_each (slot, &symbolizer->images) {
		struct image_names *names = slot->value;
		if (names->used) {
			names->used = false;
			map_put(&kept, slot->key, names);
		} else {
			image_names_destroy(names);
		}
	}
	map_deinit(&symbolizer->images);
	symbolizer->images = kept;
}

void symbolizer_release_unshared(struct symbolizer *symbolizer)
{
	AUTO_ARRAY ARRAY(struct image *) unshared = {0};
	map_for_each (slot, &symbolizer->images) {
		const struct image_names *names = slot->value;
		if (!image_is_shared(names->image))
			array_push(&unshared, names->image);
	}
	array_for_each (image, &unshared)
		image_names_destroy(map_remove(&symbolizer->images, (uintptr_t)*image));
}
