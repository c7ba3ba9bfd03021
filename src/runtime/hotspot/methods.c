#include "runtime/hotspot/methods.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "target/kernel.h"

/*
 * A class that has been seen to run is unloaded only by a collection that starts later. The limit
 * in time is for the methods that a debugger or an agent redefines.
 */
#define TRUSTED_NSEC (100 * NSEC_PER_MSEC)
/* It takes longer than this to unload a class and to load another. */
#define REPLACEMENT_NSEC NSEC_PER_MSEC

enum {
	ACCESS_NATIVE = 0x100,
	HAS_LINE_TABLE = 1,
	HIDDEN_IN_METHOD = 1 << 3,
	HIDDEN_IN_CONST_METHOD = 1 << 12, /* from 21; the tables do not have it */
	LONG_ENTRY = 0xff,
	MOST_LINE_TABLE_BYTES = 256 << 10,
};

/* Memory that notes what is read from it. */
struct hotspot_witness {
	struct memory memory;
	const struct memory *target;
	struct hotspot_method *method;
};

static size_t read_witnessed(const struct memory *memory, const struct memory_range *ranges,
			     size_t count)
{
	const struct hotspot_witness *witness =
		CONTAINER_OF(memory, const struct hotspot_witness, memory);
	struct hotspot_method *method = witness->method;
	size_t total = witness->target->read(witness->target, ranges, count);
	for (size_t i = 0, left = total; i < count && ranges[i].size <= left;
	     left -= ranges[i++].size) {
		array_push(&method->sources,
			   (struct hotspot_extent){ranges[i].address, ranges[i].size});
		method->digest =
			hash_mix(method->digest, hash_bytes(ranges[i].buffer, ranges[i].size));
	}
	return total;
}

static size_t source_bytes(const struct hotspot_method *method)
{
	size_t total = 0;
	array_for_each (source, &method->sources)
		total += source->size;
	return total;
}

static bool is_unchanged(const struct hotspot_vm *vm, const struct hotspot_method *method)
{
	size_t total = source_bytes(method), offset = 0;
	AUTO_FREE uint8_t *bytes = xcalloc(total + 1, 1);
	AUTO_ARRAY ARRAY(struct memory_range) ranges = {0};
	array_for_each (source, &method->sources) {
		array_push(&ranges,
			   (struct memory_range){source->address, bytes + offset, source->size});
		offset += source->size;
	}
	size_t got = vm->memory->read(vm->memory, ranges.items, ranges.count);
	uint64_t digest = 0;
	array_for_each (range, &ranges)
		digest = hash_mix(digest, hash_bytes(range->buffer, range->size));
	/* The last samples of a process are walked after its end. */
	return got == total ? digest == method->digest
			    : !hotspot_read(vm, 0, vm->layout.global.version);
}

static void destroy(struct hotspot_method *method)
{
	free(method->name);
	free(method->path);
	array_deinit(&method->lines);
	array_deinit(&method->sources);
	free(method);
}

void hotspot_methods_clear(struct hotspot_methods *methods)
{
	array_for_each (method, &methods->all)
		destroy(*method);
	array_deinit(&methods->all);
	map_deinit(&methods->by_address);
	methods->bytes = 0;
}

static uint32_t next_signed(const struct hotspot_vm *vm, struct bytes *stream)
{
	uint32_t number = hotspot_next_number(vm, stream);
	return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecode. A byte holds two small differences, or announces large ones. */
static void read_lines(const struct hotspot_vm *vm, struct hotspot_method *method, uint64_t end)
{
	uint64_t start = method->bytecode + method->bytecode_size;
	size_t size = MIN(end - start, MOST_LINE_TABLE_BYTES);
	AUTO_FREE uint8_t *table = xcalloc(size + 1, 1);
	struct bytes stream = {table, memory_read_some(vm->memory, start, table, size)};
	uint32_t index = 0, line = 0;
	for (uint8_t byte; (byte = BYTES_GET(uint8_t, stream, 0));) {
		stream = bytes_from(stream, 1);
		index += byte == LONG_ENTRY ? next_signed(vm, &stream) : byte >> 3u;
		line += byte == LONG_ENTRY ? next_signed(vm, &stream) : byte & 7u;
		if (index > method->bytecode_size || line > UINT16_MAX) {
			method->lines.count = 0;
			return;
		}
		array_push(&method->lines, (struct hotspot_line){method, index, (int)line, 0});
	}
}

/* A class knows only the name of its file, which by convention lies in its package's folder. */
static char *path_of(const char *class, const char *file)
{
	const char *dot = strrchr(class, '.');
	int folder_length = dot ? (int)(dot - class) + 1 : 0;
	char *path = file ? xasprintf("%.*s%s", folder_length, class, file)
			  : xasprintf("%s.class", class);
	for (int i = 0; i < folder_length; i++)
		if (path[i] == '.')
			path[i] = '/';
	return path;
}

static bool read_names(const struct hotspot_vm *vm, struct hotspot_method *method,
		       struct bytes const_method)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t pool = hotspot_get(const_method, layout->const_method.pool);
	uint64_t klass = method->klass = hotspot_read(vm, pool, layout->pool.holder);
	AUTO_FREE char *class = hotspot_class_name(vm, klass);
	if (!class)
		return false;
	AUTO_FREE char *name = hotspot_pool_symbol(
		vm, pool, hotspot_get(const_method, layout->const_method.name_index));
	if (!name)
		return false;
	AUTO_FREE char *file =
		hotspot_pool_symbol(vm, pool,
				    hotspot_read(vm, pool, layout->pool.source_index)
					    ?: hotspot_read(vm, klass, layout->klass.source_index));
	method->name = xasprintf("%s.%s", class, name);
	method->path = method->is_native ? xstrdup("<built-in>") : path_of(class, file);
	return true;
}

/* All the methods of a hidden class have the flag, though some languages compile to those. */
static bool is_hidden(const struct hotspot_vm *vm, uint64_t address, uint64_t const_flags,
		      const struct hotspot_method *method)
{
	bool has_flag =
		vm->layout.method.flags.size
			? hotspot_read(vm, address, vm->layout.method.flags) & HIDDEN_IN_METHOD
			: const_flags & HIDDEN_IN_CONST_METHOD;
	return has_flag && (method->lines.count == 0 || starts_with(method->name, "java.") ||
			    starts_with(method->name, "jdk."));
}

static bool read_method(const struct hotspot_vm *live, uint64_t address,
			struct hotspot_method *method)
{
	const struct hotspot_layout *layout = &live->layout;
	struct hotspot_witness witness = {{read_witnessed}, live->memory, method};
	struct hotspot_vm vm = *live;
	vm.memory = &witness.memory;

	/* What lies before the pool is a fingerprint, which is filled in later. */
	uint8_t header[HOTSPOT_MOST_HEADER_BYTES] = {0};
	size_t first = layout->const_method.pool.offset, size = layout->size.const_method.offset;
	uint64_t start = hotspot_read(&vm, address, layout->method.const_method);
	if (!start || !memory_read(vm.memory, start + first, header + first, size - first))
		return false;
	struct bytes const_method = {header, size};
	uint64_t flags = hotspot_get(const_method, layout->const_method.flags);
	uint64_t end = start + hotspot_get(const_method, layout->const_method.size) * sizeof end;
	method->bytecode = start + size;
	method->bytecode_size = (uint16_t)hotspot_get(const_method, layout->const_method.code_size);
	method->is_native =
		hotspot_read(live, address, layout->method.access_flags) & ACCESS_NATIVE;
	if (end < method->bytecode + method->bytecode_size ||
	    !read_names(&vm, method, const_method))
		return false;
	if (flags & HAS_LINE_TABLE)
		read_lines(&vm, method, end);
	method->has_lines = flags & HAS_LINE_TABLE;
	method->is_hidden = is_hidden(live, address, flags, method);
	return true;
}

/* The JDK's own loaders last as a rule. */
static bool can_be_unloaded(const struct hotspot_objects *objects, uint64_t klass)
{
	const struct hotspot_vm *vm = objects->vm;
	uint64_t data = hotspot_read(vm, klass, vm->layout.klass.loader_data);
	uint64_t loader = hotspot_root(objects, data, vm->layout.klass.loader);
	AUTO_FREE char *name =
		loader ? hotspot_class_name(vm, hotspot_klass_of(objects, loader)) : NULL;
	return name && !starts_with(name, "jdk.internal.");
}

static struct hotspot_method *add_method(struct hotspot_methods *methods, uint64_t address)
{
	struct hotspot_method *method = xcalloc(1, sizeof *method);
	method->no_line.method = method;
	if (!read_method(methods->vm, address, method)) {
		destroy(method);
		map_remove(&methods->by_address, address);
		return NULL;
	}
	method->read_nsec = kernel_now();
	methods->may_unload =
		methods->may_unload || can_be_unloaded(methods->objects, method->klass);
	map_put(&methods->by_address, address, method);
	array_push(&methods->all, method);
	methods->bytes += sizeof *method + strlen(method->name) + strlen(method->path) +
			  method->lines.capacity * sizeof *method->lines.items +
			  method->sources.capacity * sizeof *method->sources.items;
	return method;
}

static void count_collections(struct hotspot_methods *methods, int64_t since_nsec)
{
	if (methods->counted_nsec >= since_nsec)
		return;
	int64_t now = kernel_now();
	methods->counted_nsec = MAX(now, since_nsec);
	uint32_t collections = hotspot_collections(methods->vm);
	if (collections != methods->collections)
		methods->collected_nsec = kernel_now();
	methods->collections = collections;
}

struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods, uint64_t address)
{
	if (!address || address % sizeof address)
		return NULL;
	count_collections(methods, methods->sampled_nsec);
	struct hotspot_method *method = map_get(&methods->by_address, address);
	if (method && (method->checked_nsec >= methods->counted_nsec ||
		       (method->ran_nsec >= methods->collected_nsec &&
			methods->counted_nsec - method->checked_nsec < TRUSTED_NSEC)))
		return method;
	if (!method || !is_unchanged(methods->vm, method)) {
		methods->may_unload |= method != NULL;
		method = add_method(methods, address);
	}
	if (method) {
		method->ran_nsec = methods->sampled_nsec;
		method->checked_nsec = methods->counted_nsec;
	}
	return method;
}

bool hotspot_methods_may_be_newer(struct hotspot_methods *methods, int64_t read_nsec)
{
	if (!methods->may_unload || read_nsec - methods->sampled_nsec < REPLACEMENT_NSEC)
		return false;
	count_collections(methods, read_nsec);
	return methods->collected_nsec > methods->sampled_nsec;
}

struct hotspot_line *hotspot_method_line(struct hotspot_method *method, uint64_t bytecode_index)
{
	struct hotspot_line *best = &method->no_line;
	if (bytecode_index >= method->bytecode_size)
		return best;
	array_for_each (line, &method->lines) {
		if (line->bytecode_index == bytecode_index)
			return line;
		if (line->bytecode_index < bytecode_index &&
		    line->bytecode_index >= best->bytecode_index)
			best = line;
	}
	return best;
}
