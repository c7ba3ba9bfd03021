#include "image/locations.h"

#include <limits.h>
#include <stdlib.h>

void locations_clear(struct locations *locations)
{
	array_for_each (location, &locations->list) {
		free((char *)location->function);
		free((char *)location->path);
	}
	locations->list.count = 0;
}

void locations_deinit(struct locations *locations)
{
	locations_clear(locations);
	array_deinit(&locations->list);
}

static int known_or_zero(int64_t number)
{
	return number > 0 && number <= INT_MAX ? (int)number : 0;
}

struct source_location *locations_add(struct locations *locations, char *function, char *path,
				      int64_t line, int64_t column)
{
	struct source_location location = {.function = function};
	/* A line means nothing without its file, and a location without a line shows its module. */
	if (path && known_or_zero(line)) {
		location.path = path;
		location.line = (int)line;
		location.column = known_or_zero(column);
	} else {
		free(path);
	}
	if (locations->list.count > 0)
		locations->list.items[locations->list.count - 1].inlined = true;
	array_push(&locations->list, location);
	return &locations->list.items[locations->list.count - 1];
}
