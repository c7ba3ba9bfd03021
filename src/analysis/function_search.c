#include "analysis/function_search.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "code/ownership.h"

enum match { MATCH_NONE, MATCH_PART, MATCH_UNSCOPED, MATCH_OWN_UNSCOPED, MATCH_NAME };

/* A whole name may lack the parameters that a demangled one has. */
static enum match match_of_name(const char *function, const char *wanted)
{
	enum match best = MATCH_NONE;
	for (const char *found = function; *wanted && (found = strstr(found, wanted)); found++) {
		char after = found[strlen(wanted)];
		if (after && after != '(')
			best = MAX(best, MATCH_PART);
		else if (found == function)
			return MATCH_NAME;
		else
			best = MAX(best, strchr(".:", found[-1]) ? MATCH_UNSCOPED : MATCH_PART);
	}
	return best;
}

static bool path_ends_with(const char *path, const char *tail)
{
	size_t before = strlen(path) - strlen(tail);
	return ends_with(path, tail) && (before == 0 || path[before - 1] == '/');
}

static enum match match_of_place(const struct place *place, const char *wanted)
{
	enum match match = match_of_name(place->function, wanted);
	const char *colon = strchr(wanted, ':');
	if (match != MATCH_NONE || !colon)
		return match;
	AUTO_FREE char *file = xstrndup(wanted, (size_t)(colon - wanted));
	return path_ends_with(place->path, file) ? match_of_name(place->function, colon + 1)
						 : MATCH_NONE;
}

static enum match match_of(const struct catalog *catalog, frame_id frame, const char *wanted)
{
	struct place place = place_of_frame(catalog, frame, false);
	enum match match = match_of_place(&place, wanted);
	return match == MATCH_UNSCOPED && frame_is_own(catalog, catalog_frame(catalog, frame))
		       ? MATCH_OWN_UNSCOPED
		       : match;
}

rank_list find_functions(const struct profile *profile, const struct scope *scope,
			 struct place_table *places, const char *wanted)
{
	/* Of the whole profile, so that the name means the same in each of its parts. */
	enum match best = MATCH_PART;
	for (frame_id id = 1; id <= interner_count(&profile->catalog.frames); id++) {
		enum match match = match_of(&profile->catalog, id, wanted);
		best = MAX(best, match);
	}
	AUTO_ARRAY rank_list ranks = rank_functions(profile, scope, places);
	rank_list found = {0};
	array_for_each (rank, &ranks)
		if (match_of(&profile->catalog, rank->frame, wanted) == best)
			array_push(&found, *rank);
	array_sort(&found, by_rank_total);
	return found;
}
