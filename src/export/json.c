#include "export/json.h"

#include "base/array.h"

#include <string.h>

/* Enough digits for a time in milliseconds, and too few to show rounding errors. */
#define FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16))

void put_json(FILE *file, json_t *value)
{
	json_dumpf(value, file, FLAGS);
	json_decref(value);
}

void put_json_inside(FILE *file, json_t *value)
{
	json_dumpf(value, file, FLAGS | JSON_EMBED);
	json_decref(value);
}

typedef ARRAY(char) text_buffer;

static int append(const char *bytes, size_t size, void *context)
{
	text_buffer *text = context;
	array_reserve(text, text->count + size);
	memcpy(text->items + text->count, bytes, size);
	text->count += size;
	return 0;
}

/* Not json_dumps, whose result belongs to whichever allocator jansson was given. */
char *json_inside(json_t *value)
{
	text_buffer text = {0};
	json_dump_callback(value, append, &text, FLAGS | JSON_EMBED);
	json_decref(value);
	array_push(&text, '\0');
	return text.items;
}

void put_number(FILE *file, size_t index, uint64_t number)
{
	char text[24], *end = text + sizeof text, *start = end;
	do
		*--start = (char)('0' + number % 10);
	while (number /= 10);
	if (index > 0)
		*--start = ',';
	while (start < end)
		putc_unlocked(*start++, file);
}
