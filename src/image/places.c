#include "image/places.h"

#include <limits.h>
#include <stdlib.h>

void places_clear(struct places *places)
{
	array_for_each (place, &places->list) {
		free((char *)place->function);
		free((char *)place->path);
	}
	places->list.count = 0;
}

void places_deinit(struct places *places)
{
	places_clear(places);
	array_deinit(&places->list);
}

static int known_or_zero(int64_t number)
{
	return number > 0 && number <= INT_MAX ? (int)number : 0;
}

void places_add(struct places *places, char *function, char *path, int64_t line, int64_t column)
{
	struct source_place place = {.function = function};
	/* A line means nothing without its file, and a place without a line shows its module. */
	if (path && known_or_zero(line)) {
		place.path = path;
		place.line = (int)line;
		place.column = known_or_zero(column);
	} else {
		free(path);
	}
	if (places->list.count > 0)
		places->list.items[places->list.count - 1].inlined = true;
	array_push(&places->list, place);
}
