#include "export/json.h"

#include <stdlib.h>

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

char *json_inside(json_t *value)
{
	char *text = json_dumps(value, FLAGS | JSON_EMBED);
	json_decref(value);
	/* Every string is valid, so only memory can have run out. */
	if (!text)
		abort();
	return text;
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
