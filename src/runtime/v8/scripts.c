#include "runtime/v8/scripts.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/text.h"

#include <ctype.h>

enum { SOURCE = 8, NAME = 16, LINE_OFFSET = 24, ID = 64 };
enum { MOST_SOURCE_UNITS = 128 << 20, MOST_LINES = 4 << 20, MOST_READS = 3 };

int v8_script_id(struct v8_reader *reader, struct v8_object script)
{
	return script.type == reader->layout->type.script
		       ? v8_small_integer(v8_field_word(&reader->heap, script, ID))
		       : -1;
}

/* A new string with a byte for each unit, no zero inside, and '\n' at the end of each line. */
static char *narrowed(const struct v8_text *text)
{
	enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029, NOT_ASCII = 0x80 };
	char *bytes = xcalloc(text->length + 1, 1), *end = bytes + text->length;
	if (!text->is_wide)
		memcpy(bytes, text->units, text->length);
	for (size_t i = 0; text->is_wide && i < text->length; i++) {
		uint16_t unit = ((const uint16_t *)text->units)[i];
		bool ends_line = unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR;
		bytes[i] = (char)(ends_line ? '\n' : MIN(unit, NOT_ASCII));
		if (ends_line && i > 0 && bytes[i - 1] == '\r')
			bytes[i - 1] = '\n';
	}
	for (char *at = bytes; (at = strchrnul(at, '\r')) < end; at++)
		*at = *at == '\r' && at[1] != '\n' ? '\n' : ' ';
	return bytes;
}

static bool find_lines(struct v8_reader *reader, struct v8_script *script, const char *source,
		       size_t length)
{
	AUTO_ARRAY ARRAY(uint32_t) ends = {0};
	for (const char *at = source; at <= source + length; at++) {
		if (ends.count == MOST_LINES)
			return false;
		at = strchrnul(at, '\n');
		array_push(&ends, (uint32_t)(at - source));
	}
	size_t size = ends.count * sizeof *ends.items;
	script->line_ends = memcpy(v8_reader_allocate(reader, size), ends.items, size);
	script->line_count = ends.count;
	return true;
}

static void find_members(struct v8_reader *reader, struct v8_script *script, const char *source,
			 const struct v8_text *text)
{
	AUTO_ARRAY v8_method_list methods = {0};
	v8_find_methods(source, text->length, &methods);
	if (methods.count == 0)
		return;
	struct v8_class_member *members =
		v8_reader_allocate(reader, methods.count * sizeof *members);
	const char *kept = NULL;
	for (size_t i = 0; i < methods.count; i++) {
		const struct v8_method *method = &methods.items[i];
		if (i == 0 || method->class_start != method[-1].class_start) {
			AUTO_FREE char *name =
				v8_text_part(text, method->class_start, method->class_length);
			kept = v8_reader_keep(reader, name);
		}
		members[i] = (struct v8_class_member){method->position, kept};
	}
	script->members = members;
	script->member_count = methods.count;
}

static bool read_source(struct v8_reader *reader, struct v8_script *script, struct v8_object string)
{
	AUTO(v8_text_deinit) struct v8_text text = {0};
	if (!v8_text_read(&text, &reader->heap, string, MOST_SOURCE_UNITS))
		return false;
	AUTO_FREE char *source = narrowed(&text);
	find_members(reader, script, source, &text);
	return find_lines(reader, script, source, text.length);
}

/* A module is named by its URL. */
static const char *path_of(char *name)
{
	if (!starts_with(name, "file:///"))
		return name;
	char *to = name;
	for (const char *from = name + strlen("file://"); *from; from++) {
		bool is_escape = *from == '%' && isxdigit((unsigned char)from[1]) &&
				 isxdigit((unsigned char)from[2]);
		*to++ = (char)(is_escape ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16)
					 : *from);
		from += is_escape ? 2 : 0;
	}
	*to = '\0';
	return name;
}

static struct v8_script *add_script(struct v8_reader *reader, struct v8_object object, int id)
{
	enum { LARGEST_LINE_OFFSET = 1 << 30 };
	struct v8_heap *heap = &reader->heap;
	struct v8_object name_object = v8_field(heap, object, NAME);
	AUTO_FREE char *name = v8_name_read(heap, name_object);
	/* Evaluated code has `undefined` or an empty name. Any other was moved as it was read. */
	if (!name && name_object.type != reader->layout->type.oddball &&
	    !v8_is_empty_string(heap, name_object))
		return NULL;
	struct v8_script *script = v8_reader_allocate(reader, sizeof *script);
	script->id = id;
	script->path = name ? v8_reader_keep(reader, path_of(name)) : "<eval>";
	script->first_line = 1 + MIN(v8_small_integer(v8_field_word(heap, object, LINE_OFFSET)),
				     LARGEST_LINE_OFFSET);
	map_put(&reader->scripts, object.address, script);
	return script;
}

const struct v8_script *v8_script_of(struct v8_reader *reader, struct v8_object object)
{
	int id = v8_script_id(reader, object);
	if (id < 0)
		return NULL;
	struct v8_script *script = map_get(&reader->scripts, object.address);
	if (!script || script->id != id)
		script = add_script(reader, object, id);
	if (script && !script->line_ends && script->failed_reads < MOST_READS)
		script->failed_reads +=
			!read_source(reader, script, v8_field(&reader->heap, object, SOURCE));
	return script;
}

int v8_script_line(const struct v8_script *script, int position)
{
	size_t low = 0, high = script->line_count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (script->line_ends[middle] < (uint32_t)position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < script->line_count ? MAX(script->first_line + (int)low, 0) : 0;
}

static int compare_to_member(const void *key, const void *item)
{
	return COMPARE(*(const uint32_t *)key, ((const struct v8_class_member *)item)->position);
}

const char *v8_script_class(const struct v8_script *script, int position)
{
	if (script->member_count == 0)
		return NULL;
	const struct v8_class_member *member =
		bsearch(&(uint32_t){position}, script->members, script->member_count,
			sizeof *script->members, compare_to_member);
	return member ? member->class_name : NULL;
}
