#include "model/catalog.h"

#include "base/cleanup.h"
#include "base/utf8.h"

#include <string.h>

_Static_assert(sizeof(struct frame) == 14 * sizeof(uint32_t) + 3 * sizeof(uint64_t),
	       "a frame has no padding");

void catalog_deinit(struct catalog *catalog)
{
	interner_deinit(&catalog->strings);
	interner_deinit(&catalog->frames);
	interner_deinit(&catalog->stacks);
	language_set_deinit(&catalog->languages);
	array_deinit(&catalog->stack_key);
}

string_id catalog_add_string(struct catalog *catalog, const char *text)
{
	if (!text)
		return 0;
	AUTO_FREE char *repaired = utf8_is_valid(text) ? NULL : utf8_repaired(text);
	const char *valid = repaired ? repaired : text;
	return interner_add(&catalog->strings, valid, strlen(valid));
}

language_id catalog_add_language(struct catalog *catalog, const char *name)
{
	AUTO_FREE char *repaired = !name || utf8_is_valid(name) ? NULL : utf8_repaired(name);
	return language_set_add(&catalog->languages, repaired ? repaired : name);
}

frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame)
{
	return interner_add(&catalog->frames, frame, sizeof *frame);
}

/* A stack's key is its truncated flag, then its frames. */
stack_id catalog_add_stack(struct catalog *catalog, struct stack stack)
{
	size_t words = (size_t)stack.depth + 1;
	array_extend(&catalog->stack_key, words);
	uint32_t *key = catalog->stack_key.items;
	key[0] = stack.truncated;
	memcpy(key + 1, stack.frames, stack.depth * sizeof *stack.frames);
	return interner_add(&catalog->stacks, key, words * sizeof *key);
}

const char *catalog_string(const struct catalog *catalog, string_id id)
{
	return id ? interner_get(&catalog->strings, id)->bytes : "";
}

const struct language_info *catalog_language(const struct catalog *catalog, language_id id)
{
	return language_set_get(&catalog->languages, id);
}

bool language_is_kernel(const struct catalog *catalog, language_id language)
{
	return language >= LANGUAGE_FIRST_ADDED &&
	       strcmp(catalog_language(catalog, language)->name, "kernel") == 0;
}

const struct frame *catalog_frame(const struct catalog *catalog, frame_id id)
{
	return interner_get(&catalog->frames, id)->bytes;
}

struct stack catalog_stack(const struct catalog *catalog, stack_id id)
{
	const struct interned *interned = interner_get(&catalog->stacks, id);
	const uint32_t *key = interned->bytes;
	return (struct stack){
		.frames = key + 1,
		.depth = (uint32_t)(interned->size / sizeof *key - 1),
		.truncated = key[0],
	};
}
