#include "analysis/call_site.h"

#include "analysis/profile_ranking.h"
#include "code/ownership.h"

#include <string.h>

static bool is_own(const struct catalog *catalog, frame_id id)
{
	return frame_is_own(catalog, catalog_frame(catalog, id));
}

/* Go gives each goroutine this as a return address. */
static bool is_goexit(const struct catalog *catalog, frame_id id)
{
	return strcmp(place_of_frame(catalog, id, false).function, "runtime.goexit") == 0;
}

static uint32_t first_index(const struct catalog *catalog, struct stack stack, frame_id main_frame)
{
	for (uint32_t i = 0; i < stack.depth && !is_own(catalog, stack.frames[i]); i++)
		if (task_kind_of(catalog, stack.frames[i]))
			return i > 1 && is_goexit(catalog, stack.frames[i - 1]) ? i - 2
										: i - (i > 0);
	uint32_t index = 0;
	while (stack.frames[index] != main_frame)
		index++;
	return index;
}

struct call_site call_site_of(const struct catalog *catalog, const struct activity *activity)
{
	struct stack stack = catalog_stack(catalog, activity->stack);
	frame_id main_frame = main_frame_of(catalog, activity);
	uint32_t first = first_index(catalog, stack, main_frame), depth = 1;
	struct call_site site = {{stack.frames[first]}};
	bool only_own = is_own(catalog, main_frame);
	for (uint32_t i = first + 1; i < stack.depth && depth < CALL_SITE_DEPTH; i++)
		if (!only_own || is_own(catalog, stack.frames[i]))
			site.frames[depth++] = stack.frames[i];
	return site;
}

struct site_places places_of_site(struct place_table *places, struct call_site site)
{
	struct site_places key = {{0}};
	for (int i = 0; i < CALL_SITE_DEPTH && site.frames[i]; i++)
		key.places[i] = place_table_add_frame(places, site.frames[i]);
	return key;
}
