#include "analysis/place.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "base/text.h"
#include "code/package.h"

struct place_key {
	string_id function;
	string_id path;
	int32_t line;
};

struct stack user_stack(const struct catalog *catalog, struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++)
		if (!language_is_kernel(catalog, catalog_frame(catalog, stack.frames[i])->language))
			return (struct stack){stack.frames + i, stack.depth - i, stack.truncated};
	return stack;
}

bool stack_is_marker(const struct catalog *catalog, struct stack stack)
{
	return stack.depth == 1 &&
	       catalog_frame(catalog, stack.frames[0])->language == LANGUAGE_MARKER;
}

const char *task_kind_of(const struct catalog *catalog, frame_id id)
{
	static const char *const kinds[] = {"task", "goroutine", "greenlet"};
	const struct frame *frame = catalog_frame(catalog, id);
	if (frame->language != LANGUAGE_MARKER)
		return NULL;
	const char *name = catalog_string(catalog, frame->function);
	for (size_t i = 0; *name == '[' && i < COUNT_OF(kinds); i++)
		if (starts_with(name + 1, kinds[i]) && strspn(name + 1 + strlen(kinds[i]), " ]"))
			return kinds[i];
	return NULL;
}

struct place place_of(const struct catalog *catalog, const struct frame *frame, bool with_line)
{
	const char *function = catalog_string(catalog, frame->function);
	return (struct place){
		.function = *function ? function : "[unknown]",
		.path = catalog_string(catalog, frame->path),
		.module = catalog_string(catalog, frame->module),
		.line = with_line ? MAX(frame->line, 0) : 0,
		.language = frame->language,
		.interpreted = catalog_language(catalog, frame->language)->interpreted,
		.kernel = language_is_kernel(catalog, frame->language),
	};
}

struct place place_of_frame(const struct catalog *catalog, frame_id id, bool with_line)
{
	return place_of(catalog, catalog_frame(catalog, id), with_line);
}

const char *place_file(const struct place *place)
{
	const char *path = place_path(place);
	return place->line || place->interpreted ? short_path(path) : path_tail(path, 1);
}

void place_table_init(struct place_table *table, const struct catalog *catalog, bool lines)
{
	*table = (struct place_table){
		.catalog = catalog,
		.lines = lines,
		.places = TABLE_OF(struct place),
		.frame_places =
			xcalloc((size_t)interner_count(&catalog->frames) + 1, sizeof(place_id)),
	};
}

void place_table_deinit(struct place_table *table)
{
	table_deinit(&table->places);
	free(table->frame_places);
}

static place_id add_place(struct place_table *table, struct place_key key, struct place place)
{
	place_id id = table_add(&table->places, &key, sizeof key);
	*(struct place *)table_value(&table->places, id) = place;
	return id;
}

place_id place_table_add_frame(struct place_table *table, frame_id id)
{
	if (!table->frame_places[id]) {
		const struct frame *frame = catalog_frame(table->catalog, id);
		struct place place = place_of_frame(table->catalog, id, table->lines);
		struct place_key key = {frame->function, frame->path, place.line};
		table->frame_places[id] = add_place(table, key, place);
	}
	return table->frame_places[id];
}

place_id place_table_add_truncation(struct place_table *table)
{
	return add_place(table, (struct place_key){.line = -1},
			 (struct place){TRUNCATED_NAME, "", "", .language = LANGUAGE_MARKER});
}
