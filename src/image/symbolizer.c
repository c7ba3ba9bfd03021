#include "image/symbolizer.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/map.h"
#include "image/elf_names.h"
#include "image/perf_map.h"

/* The cached names of one ELF image. */
struct image_names {
	struct image *image;
	struct elf_names *elf;
	bool used; /* since the previous trim */
};

struct symbolizer {
	struct debuginfod *debuginfod;
	struct map images; /* by the image's address */
	struct locations locations;
	struct interner refusals;
};

static struct image_names *names_of(struct symbolizer *symbolizer, struct image *image)
{
	struct image_names *names = map_get(&symbolizer->images, (uintptr_t)image);
	if (!names) {
		names = xcalloc(1, sizeof *names);
		names->image = image_retain(image);
		names->elf = elf_names_create(image, symbolizer->debuginfod, &symbolizer->refusals);
		map_put(&symbolizer->images, (uintptr_t)image, names);
	}
	names->used = true;
	return names;
}

static void image_names_destroy(struct image_names *names)
{
	elf_names_destroy(names->elf);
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
	interner_deinit(&symbolizer->refusals);
	debuginfod_destroy(symbolizer->debuginfod);
	free(symbolizer);
}

static void describe_generated(struct symbolizer *symbolizer, struct image *image, uint64_t address)
{
	struct perf_map *map = image_perf_map(image);
	if (map)
		perf_map_update(map, &symbolizer->refusals);
	const char *name = map ? perf_map_find(map, address, image_perf_map_size(image)) : NULL;
	struct source_location *added = locations_add(
		&symbolizer->locations, xstrdup(name ?: image_path(image)), NULL, 0, 0);
	added->unnamed = name || !map ? NULL : perf_map_explain(map);
}

size_t symbolizer_describe(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   const struct source_location **locations)
{
	locations_clear(&symbolizer->locations);
	if (image_is_jit(image))
		describe_generated(symbolizer, image, address);
	else
		elf_names_describe(names_of(symbolizer, image)->elf, address,
				   &symbolizer->locations);
	*locations = symbolizer->locations.list.items;
	return symbolizer->locations.list.count;
}

struct interner *symbolizer_refusals(struct symbolizer *symbolizer)
{
	return &symbolizer->refusals;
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
