#include "runtime/php/engine.h"

#include "runtime/file_bytes.h"
#include "runtime/php/arch.h"
#include "unwind/arch.h"

#include <stdlib.h>

static uint64_t address_of(struct image *image, const char *name)
{
	uint64_t address;
	return image_find_symbol(image, name, &address, NULL) ? address : 0;
}

/* From the end of the header X-Powered-By, since a compiler may cut that string in two. */
static void find_version(struct php_engine *engine, struct image *image)
{
	static const char banner[] = "-By: PHP/";
	for (struct bytes rest = file_bytes_of_section(image, ".rodata"); rest.data;) {
		const uint8_t *found = memmem(rest.data, rest.size, banner, strlen(banner));
		if (!found)
			return;
		rest = bytes_from(rest, (size_t)(found - rest.data) + strlen(banner));
		char version[8] = "";
		bytes_copy(rest, 0, version, sizeof version - 1);
		if (version[0] >= '1' && version[0] <= '9' && version[1] == '.') {
			engine->major = version[0] - '0';
			engine->minor = (int)strtol(version + 2, NULL, 10);
			return;
		}
	}
}

static uint64_t byte_returned_by(struct image *image, const char *function)
{
	uint64_t address, size;
	if (!image_find_symbol(image, function, &address, &size))
		return 0;
	return php_find_loaded_byte(file_bytes_slice(image, address, size), address);
}

/* The collector's globals are not exported, but the getters of two of its flags are. */
static uint64_t find_gc_flags(struct image *image)
{
	uint64_t flags = byte_returned_by(image, "gc_enabled");
	uint64_t last = flags + offsetof(struct zend_gc_flags, is_protected);
	return byte_returned_by(image, "gc_protected") == last ? flags : 0;
}

static uint64_t find_loop_body(const struct php_engine *engine, const struct image *image)
{
	uint64_t size = file_bytes_slice(image, engine->loop, engine->loop_size).size;
	size_t alignment = ARCH_HAS_LINK_REGISTER ? sizeof(uint32_t) : 1;
	for (uint64_t offset = roundup(size / 2, alignment); offset < size; offset += alignment)
		if (arch_follows_call(image, engine->loop + offset))
			return offset;
	return 0;
}

bool php_engine_probe(struct php_engine *engine, struct image *image)
{
	*engine = (struct php_engine){0};
	if (!image_find_symbol(image, "execute_ex", &engine->loop, &engine->loop_size))
		return false;
	if (!image_find_symbol(image, "executor_globals", &engine->executor,
			       &engine->executor_size)) {
		engine->is_thread_safe = true;
		if (!address_of(image, "executor_globals_id"))
			return false;
	}
	find_version(engine, image);
	engine->loop_body = find_loop_body(engine, image);
	engine->is_embedded = address_of(image, "php_embed_init");
	engine->compiler = address_of(image, "compiler_globals");
	engine->sapi = address_of(image, "sapi_globals");
	engine->gc_flags = find_gc_flags(image);
	engine->frameless_functions = address_of(image, "zend_flf_functions");
	if (!engine->is_thread_safe && engine->compiler && engine->sapi)
		engine->layout = php_layout_of(engine->major, engine->minor);
	return true;
}

struct php_engine php_engine_at(const struct php_engine *in_file, uint64_t bias)
{
	struct php_engine engine = *in_file;
	engine.loop += bias;
	engine.executor += bias;
	engine.compiler += bias;
	engine.sapi += bias;
	engine.gc_flags += engine.gc_flags ? bias : 0;
	engine.frameless_functions += engine.frameless_functions ? bias : 0;
	return engine;
}

/* init_executor sets the table of functions before it makes that of symbols. */
bool php_engine_has_started(const struct php_engine *engine, const struct memory *memory)
{
	return (uint32_t)read_word(memory, engine->executor + PHP_EXECUTOR_SYMBOL_TABLE_SIZE_AT);
}

bool php_engine_fits_layout(const struct php_engine *engine, const struct memory *memory)
{
	uint64_t executors, compilers;
	const struct memory_range tables[] = {
		{engine->executor + engine->layout->function_table_at, &executors,
		 sizeof executors},
		{engine->compiler + PHP_COMPILER_FUNCTION_TABLE_AT, &compilers, sizeof compilers},
	};
	/* A process that has just ended is no sign of another layout. */
	return memory->read(memory, tables, COUNT_OF(tables)) < 2 * sizeof(uint64_t) ||
	       executors == compilers;
}

double php_engine_request_time(const struct php_engine *engine, const struct memory *memory)
{
	double seconds;
	bool is_read = memory_read(memory, engine->sapi + PHP_SAPI_REQUEST_TIME_AT, &seconds,
				   sizeof seconds);
	/* A pointer or a count, as another layout would have here, reads as less. */
	return is_read && seconds >= 1 ? seconds : 0;
}
