#include "runtime/python/detect.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "runtime/file_bytes.h"
#include "runtime/python/states.h"
#include "runtime/words.h"

#include <stdlib.h>

/* From 3.13, _PyRuntime starts with _Py_DebugOffsets, whose first fields never move. */
static const char debug_cookie[] = "xdebugpy";
enum { DEBUG_VERSION_AT = 8, DEBUG_FREE_THREADED_AT = 16, DEBUG_OFFSETS_LIMIT = 1024 };

enum { OFFSET_LIMIT = 1 << 24 };

/* The section survives stripping, and is cheap to look for in every image of every process. */
static bool find_address(struct image *image, uint64_t *address)
{
	if (image_find_section(image, ".PyRuntime", address, NULL))
		return true;
	const char *name = strrchr(image_path(image), '/');
	return name && strstr(name, "python") && !strstr(name, ".cpython-") &&
	       image_find_symbol(image, "_PyRuntime", address, NULL);
}

/* A stripped, static interpreter still has its sys.implementation.cache_tag, "cpython-311". */
static uint64_t version_from_cache_tag(struct image *image)
{
	static const char tag[] = "cpython-3";
	struct bytes rest = file_bytes_of_section(image, ".rodata");
	for (const uint8_t *found;
	     rest.size > 0 && (found = memmem(rest.data, rest.size, tag, strlen(tag)));) {
		rest = bytes_from(rest, (size_t)(found - rest.data) + strlen(tag));
		const char *minor = bytes_string(bytes_slice(rest, 0, sizeof "99"), 0);
		if (minor && minor[strspn(minor, "0123456789")] == '\0')
			return 3 << 24 | strtoul(minor, NULL, 10) << 16;
	}
	return 0;
}

bool python_file_probe(struct python_file *file, struct image *image)
{
	*file = (struct python_file){0};
	if (!find_address(image, &file->runtime_address))
		return false;
	/* Py_Version came with 3.11, and Py_NewRef with 3.10. */
	uint64_t unused;
	if (image_find_symbol(image, "Py_Version", &file->version_address, NULL))
		return true;
	file->implied_version = version_from_cache_tag(image);
	if (!file->implied_version && image_find_symbol(image, "Py_NewRef", &unused, NULL))
		file->implied_version = 0x030a0000;
	return true;
}

void *python_probe(struct image *image)
{
	struct python_file found;
	return python_file_probe(&found, image) ? xduplicate(&found, sizeof found) : NULL;
}

/* As PY_VERSION_HEX, or 0. */
static uint64_t version_from_symbols(const struct python_file *file, uint64_t bias,
				     const struct memory *memory)
{
	return file->version_address ? read_word(memory, file->version_address + bias)
				     : file->implied_version;
}

static bool fields_fit(const void *fields, size_t size)
{
	for (size_t offset = 0; offset < size; offset += sizeof(int32_t))
		if (int_at(fields, (int32_t)offset) > PYTHON_HEADER_LIMIT - (int)sizeof(uint64_t))
			return false;
	return true;
}

/* Fails if an offset would lead outside sprof's copy of the structure. */
static bool resolve_offsets(struct python_offsets *at, const uint8_t *published)
{
	int32_t fields[sizeof *at / sizeof(int32_t)];
	memcpy(fields, at, sizeof fields);
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		if (!(fields[i] & PUBLISHED_FLAG))
			continue;
		uint64_t offset = word_at(published, fields[i] & ~PUBLISHED_FLAG);
		if (offset > OFFSET_LIMIT)
			return false;
		fields[i] = (int32_t)offset;
	}
	memcpy(at, fields, sizeof fields);
	return fields_fit(&at->thread, sizeof at->thread) &&
	       fields_fit(&at->frame, sizeof at->frame) && fields_fit(&at->code, sizeof at->code);
}

void python_runtime_detect(struct python_runtime *runtime, const struct python_file *file,
			   uint64_t bias, const struct memory *memory)
{
	*runtime = (struct python_runtime){.address = file->runtime_address + bias};

	uint8_t published[DEBUG_OFFSETS_LIMIT] = {0};
	memory_read_some(memory, runtime->address, published, sizeof published);
	bool publishes = !memcmp(published, debug_cookie, sizeof debug_cookie - 1);
	uint64_t version = publishes ? word_at(published, DEBUG_VERSION_AT)
				     : version_from_symbols(file, bias, memory);
	runtime->major = (int)(version >> 24 & 0xff);
	runtime->minor = (int)(version >> 16 & 0xff);
	runtime->free_threaded = publishes && word_at(published, DEBUG_FREE_THREADED_AT);

	const struct python_layout *layout =
		python_layout_of(runtime->minor, runtime->free_threaded);
	if (runtime->major == 3 && layout) {
		runtime->layout = *layout;
		runtime->supported = resolve_offsets(&runtime->layout.at, published);
	}
}

uint64_t python_main_interpreter(const struct python_runtime *runtime, const struct memory *memory)
{
	struct python_memory target = {memory, &runtime->layout};
	const struct python_offsets *at = &runtime->layout.at;
	uint64_t oldest = 0,
		 next = python_read_word(target, runtime->address, at->runtime.interpreters);
	for (int count = 0; next && count < INTERPRETER_LIMIT; count++) {
		oldest = next;
		next = python_read_word(target, oldest, at->interpreter.next);
	}
	return oldest;
}

/* A subinterpreter that is idle has no thread. */
bool python_runtime_has_started(const struct python_runtime *runtime, const struct memory *memory)
{
	struct python_memory target = {memory, &runtime->layout};
	const struct python_offsets *at = &runtime->layout.at;
	uint64_t interpreter = python_main_interpreter(runtime, memory);
	uint64_t state = python_read_word(target, interpreter, at->interpreter.threads);
	return state && python_read_word(target, state, at->thread.interpreter) == interpreter;
}
