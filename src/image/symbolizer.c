#include "image/symbolizer.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "image/elf_names.h"
#include "image/perf_map.h"

/* What is cached of one image: one of the two sources of names. */
struct module {
	struct image *image;
	struct elf_names *elf;
	struct perf_map *jit;
	bool used; /* since the previous trim */
};

struct symbolizer {
	struct debuginfod *debuginfod;
	struct map modules; /* by the image's address */
	struct locations locations;
};

static struct module *module_of(struct symbolizer *symbolizer, struct image *image)
{
	struct module *module = map_get(&symbolizer->modules, (uintptr_t)image);
	if (!module) {
		module = xcalloc(1, sizeof *module);
		module->image = image_retain(image);
		if (image_is_jit(image))
			module->jit = perf_map_create(image_pid(image), image_jit_owner(image));
		else
			module->elf = elf_names_create(image, symbolizer->debuginfod);
		map_put(&symbolizer->modules, (uintptr_t)image, module);
	}
	module->used = true;
	return module;
}

static void module_destroy(struct module *module)
{
	elf_names_destroy(module->elf);
	perf_map_destroy(module->jit);
	image_release(module->image);
	free(module);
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
	map_for_each (slot, &symbolizer->modules)
		module_destroy(slot->value);
	map_deinit(&symbolizer->modules);
	locations_deinit(&symbolizer->locations);
	debuginfod_destroy(symbolizer->debuginfod);
	free(symbolizer);
}

size_t symbolizer_describe(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   const struct source_location **locations)
{
	locations_clear(&symbolizer->locations);
	struct module *module = module_of(symbolizer, image);
	if (module->elf) {
		elf_names_describe(module->elf, address, &symbolizer->locations);
	} else {
		const char *name = perf_map_find(module->jit, address) ?: image_path(image);
		locations_add(&symbolizer->locations, xstrdup(name), NULL, 0, 0);
	}
	*locations = symbolizer->locations.list.items;
	return symbolizer->locations.list.count;
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
	struct map kept = {0};
	map_for_each (slot, &symbolizer->modules) {
		struct module *module = slot->value;
		if (module->used) {
			module->used = false;
			map_put(&kept, slot->key, module);
		} else {
			module_destroy(module);
		}
	}
	map_deinit(&symbolizer->modules);
	symbolizer->modules = kept;
}
