#include "unwind/image_pool.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "unwind/code_origin.h"
#include "unwind/loaded_elf.h"
#include "unwind/module.h"

#include <string.h>
#include <zlib.h>

enum { MAX_VDSO_BYTES = 1 << 20, CHECKSUM_BYTES = 4096 };

struct image_pool {
	ARRAY(struct module *) modules;
	struct map newest; /* by key; only a file that was rewritten in place has older ones */
};

struct image_pool *image_pool_create(void)
{
	return xcalloc(1, sizeof(struct image_pool));
}

static uint64_t key_of(struct module_identity identity, const char *path)
{
	return hash_mix(hash_bytes(&identity, sizeof identity), hash_bytes(path, strlen(path)));
}

static void module_destroy(struct module *module)
{
	rule_cache_deinit(&module->rules);
	image_retire(module->image);
	free(module);
}

void image_pool_destroy(struct image_pool *pool)
{
	if (!pool)
		return;
	array_for_each (module, &pool->modules)
		module_destroy(*module);
	array_deinit(&pool->modules);
	map_deinit(&pool->newest);
	free(pool);
}

static void remove_from_pool(struct image_pool *pool, size_t index)
{
	struct module *module = pool->modules.items[index];
	uint64_t key = key_of(module->identity, image_path(module->image));
	if (map_get(&pool->newest, key) == module)
		map_remove(&pool->newest, key);
	array_swap_remove(&pool->modules, index);
	module_destroy(module);
}

void image_pool_trim(struct image_pool *pool)
{
	for (size_t i = pool->modules.count; i-- > 0;) {
		struct module *module = pool->modules.items[i];
		if (module->used_since_trim)
			module->used_since_trim = module->users > 0;
		else
			remove_from_pool(pool, i);
	}
}

static struct module *find_in_pool(const struct image_pool *pool, struct module_identity identity,
				   const char *path)
{
	struct module *module = map_get(&pool->newest, key_of(identity, path));
	bool is_same = module && memcmp(&module->identity, &identity, sizeof identity) == 0 &&
		       strcmp(image_path(module->image), path) == 0 &&
		       !image_was_rewritten(module->image);
	return is_same ? module : NULL;
}

static struct module *add_to_pool(struct image_pool *pool, struct module_identity identity,
				  struct image *image)
{
	struct module *module = xcalloc(1, sizeof *module);
	*module = (struct module){.identity = identity, .image = image};
	rule_cache_init(&module->rules, image);
	array_push(&pool->modules, module);
	map_put(&pool->newest, key_of(identity, image_path(image)), module);
	return module;
}

static struct module *from_file(struct image_pool *pool, const struct module_search *search,
				const struct mapping *mapping, uint64_t offset, const char *path)
{
	struct mapping_source *source = search->source;
	struct stat status;
	AUTO_CLOSE int located = source->locate_file(source, search->tid, mapping, &status);
	if (located < 0)
		return NULL;
	struct module_identity identity = module_identity_of(&status);
	identity.offset = offset;
	struct module *known = find_in_pool(pool, identity, path);
	if (known)
		return known;
	AUTO_CLOSE int fd = source->open_file(source, located);
	return fd < 0 ? NULL
		      : add_to_pool(pool, identity, image_from_file(fd, offset, path, source->pid));
}

static struct module *from_source(struct image_pool *pool, struct mapping_source *source,
				  const struct mapping *mapping)
{
	struct image *image = source->image(source, mapping);
	struct module_identity identity = {.version = (uintptr_t)image};
	if (!image)
		return NULL;
	return find_in_pool(pool, identity, image_path(image))
		       ?: add_to_pool(pool, identity, image_retain(image));
}

/* The address at which offset 0 of the mapping's file is mapped, or 0. */
static uint64_t find_file_start(struct module_search *search, const struct mapping *mapping)
{
	uint64_t start = 0;
	array_for_each (other, &module_search_files(search)->mappings)
		if (other->inode == mapping->inode && other->device == mapping->device &&
		    other->offset == 0 && other->start <= mapping->start)
			start = other->start;
	return start;
}

/* The vDSO is mapped whole, section headers included. */
static void *read_vdso(const struct memory *memory, const struct mapping *mapping, size_t *size)
{
	size_t wanted = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
	void *bytes = xcalloc(wanted, 1);
	*size = memory_read_some(memory, mapping->start, bytes, wanted);
	return bytes;
}

static struct module *from_memory(struct image_pool *pool, struct module_search *search,
				  const struct mapping *mapping, uint64_t start, const char *path)
{
	const struct memory *memory = search->source->memory(search->source, search->tid);
	bool is_vdso = mapping->inode == 0;

	/*
	 * sprof does not have the file open, so its inode number may be reused. A checksum tells
	 * the two files apart.
	 */
	uint8_t head[CHECKSUM_BYTES];
	size_t size = memory_read_some(memory, start, head, sizeof head);
	struct module_identity identity = {mapping->device, mapping->inode, 0, crc32(0, head, size),
					   0};
	struct module *known = find_in_pool(pool, identity, path);
	if (known)
		return known;
	void *bytes =
		is_vdso ? read_vdso(memory, mapping, &size) : loaded_elf_read(memory, start, &size);
	return add_to_pool(pool, identity,
			   image_from_bytes(bytes, size, path, search->source->pid));
}

/* Returns whether the kernel had marked the name as that of a deleted file. */
static bool strip_deleted_mark(char *name)
{
	static const char mark[] = " (deleted)";
	if (!ends_with(name, mark))
		return false;
	name[strlen(name) - strlen(mark)] = '\0';
	return true;
}

static struct module *mapped_plainly(struct image_pool *pool, struct module_search *search,
				     const struct mapping *mapping)
{
	if (mapping->inode == 0)
		return strcmp(mapping->name, "[vdso]") == 0
			       ? from_memory(pool, search, mapping, mapping->start, mapping->name)
			       : NULL;
	if (search->source->image)
		return from_source(pool, search->source, mapping);
	AUTO_FREE char *path = xstrdup(mapping->name);
	bool is_deleted = strip_deleted_mark(path);
	struct module *module = from_file(pool, search, mapping, 0, path)
					?: from_memory(pool, search, mapping,
						       find_file_start(search, mapping), path);
	/* Memfds and shared anonymous memory show as deleted files. */
	return is_deleted && !image_elf(module->image) ? NULL : module;
}

static struct module *placed_otherwise(struct image_pool *pool, struct module_search *search,
				       const struct mapping *mapping, uint64_t *bias)
{
	struct code_origin origin;
	if (!code_origin_find(search, mapping, &origin))
		return NULL;
	AUTO_FREE char *path = xstrdup(origin.file->name);
	strip_deleted_mark(path);
	struct module *module;
	if (search->source->image)
		module = origin.header_offset ? NULL
					      : from_source(pool, search->source, origin.file);
	else
		module = from_file(pool, search, origin.file, origin.header_offset, path)
				 ?: from_memory(pool, search, origin.file, origin.header_address,
						path);
	if (!module || !module_code_is_in(module, origin.bias, mapping,
					  search->source->memory(search->source, search->tid)))
		return NULL;
	*bias = origin.bias;
	return module;
}

struct module *image_pool_acquire(struct image_pool *pool, struct module_search *search,
				  const struct mapping *mapping, uint64_t *bias)
{
	*bias = 0;
	/* Such as [vsyscall] and [uprobes]; but a program may name its own memory [anon:NAME]. */
	bool is_the_kernels = mapping->name[0] == '[' && !starts_with(mapping->name, "[anon");
	struct module *module = mapped_plainly(pool, search, mapping);
	if (!(module && module_bias(module, mapping, bias)) && !is_the_kernels)
		module = placed_otherwise(pool, search, mapping, bias) ?: module;
	if (module) {
		module->users++;
		module->used_since_trim = true;
	}
	return module;
}
