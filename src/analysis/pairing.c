#include "analysis/pairing.h"

#include "analysis/place.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "code/package.h"

#include <string.h>

enum { BEFORE, AFTER, SIDES };
enum { MOST_COMPONENTS = 32 };

/* What the two profiles have under one key. */
struct candidates {
	uint32_t first[SIDES];
	bool several;
};

struct side {
	const struct profile *profile;
	ARRAY(string_id) paths;
	string_id *partners;	 /* by the id of a path: that of the other side's, or 0 */
	struct interner folders; /* every one that a path lies in or below, with its slash */
};

static void side_init(struct side *side, const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	size_t strings = (size_t)interner_count(&catalog->strings) + 1;
	*side = (struct side){profile, .partners = xcalloc(strings, sizeof(string_id))};
	AUTO_FREE bool *seen = xcalloc(strings, sizeof *seen);
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		string_id path = catalog_frame(catalog, id)->path;
		if (!path || seen[path])
			continue;
		seen[path] = true;
		array_push(&side->paths, path);
		const char *text = catalog_string(catalog, path);
		for (int count = 1; count <= MOST_COMPONENTS; count++)
			interner_add(&side->folders, text, (size_t)(path_tail(text, count) - text));
	}
}

static void side_deinit(struct side *side)
{
	array_deinit(&side->paths);
	free(side->partners);
	interner_deinit(&side->folders);
}

static void add_candidate(struct candidates *candidates, int side, uint32_t id, bool is_same)
{
	candidates->several |= candidates->first[side] && !is_same;
	candidates->first[side] = candidates->first[side] ?: id;
}

static bool is_pair(const struct candidates *candidates)
{
	return candidates->first[BEFORE] && candidates->first[AFTER] && !candidates->several;
}

/*
 * Two paths that end alike are one file if its folder was moved. It was not if either profile has
 * both folders, as with orders/views.py and users/views.py.
 */
static bool folder_may_have_moved(const struct side sides[], const char *const paths[],
				  int components)
{
	size_t sizes[SIDES];
	for (int side = BEFORE; side < SIDES; side++)
		sizes[side] = (size_t)(path_tail(paths[side], components) - paths[side]);
	if (strncmp(paths[BEFORE], paths[AFTER], MIN(sizes[BEFORE], sizes[AFTER])) == 0)
		return true;
	return !interner_find(&sides[AFTER].folders, paths[BEFORE], sizes[BEFORE]) &&
	       !interner_find(&sides[BEFORE].folders, paths[AFTER], sizes[AFTER]);
}

/* Pairs the files that are left, by this many components, or with 0 by their whole paths. */
static void pair_files(struct side sides[], int components)
{
	AUTO(table_deinit) struct table tails = TABLE_OF(struct candidates);
	for (int side = BEFORE; side < SIDES; side++) {
		array_for_each (path, &sides[side].paths) {
			if (sides[side].partners[*path])
				continue;
			const char *tail =
				path_tail(profile_string(sides[side].profile, *path), components);
			add_candidate(table_at(&tails, tail, strlen(tail)), side, *path, false);
		}
	}
	for (uint32_t row = 1; row <= table_count(&tails); row++) {
		const struct candidates *files = table_value(&tails, row);
		const char *const paths[] = {
			profile_string(sides[BEFORE].profile, files->first[BEFORE]),
			profile_string(sides[AFTER].profile, files->first[AFTER])};
		if (!is_pair(files) || !folder_may_have_moved(sides, paths, components))
			continue;
		sides[BEFORE].partners[files->first[BEFORE]] = files->first[AFTER];
		sides[AFTER].partners[files->first[AFTER]] = files->first[BEFORE];
	}
}

/* A new string: what a frame has in common with its partner, or NULL if it can have none. */
static char *key_with_file(const struct side *side, frame_id id, bool is_baseline)
{
	const struct profile *profile = side->profile;
	const struct frame *frame = catalog_frame(&profile->catalog, id);
	if (frame->path && !side->partners[frame->path])
		return NULL;
	/* The name of a file or a folder is a part of its path. */
	bool is_its_path = frame->path && profile->view.group != GROUP_FUNCTION;
	return xasprintf("%u %s", is_baseline ? side->partners[frame->path] : frame->path,
			 is_its_path ? "" : profile_string(profile, frame->function));
}

static void pair_by_file(const struct side sides[], frame_id *partners)
{
	AUTO(table_deinit) struct table functions = TABLE_OF(frame_id);
	for (int side = AFTER; side >= BEFORE; side--) {
		for (frame_id id = 1; id <= interner_count(&sides[side].profile->catalog.frames);
		     id++) {
			AUTO_FREE char *key = key_with_file(&sides[side], id, side == BEFORE);
			if (!key)
				continue;
			frame_id *partner = table_at(&functions, key, strlen(key));
			if (side == AFTER)
				*partner = id;
			else
				partners[id] = *partner;
		}
	}
}

/* A native function may move to another file, or lose its debug info. Its name must be unique. */
static void pair_by_name(const struct side sides[], frame_id *partners)
{
	AUTO(table_deinit) struct table names = TABLE_OF(struct candidates);
	for (int side = BEFORE; side < SIDES; side++) {
		const struct catalog *catalog = &sides[side].profile->catalog;
		for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
			struct place place = place_of_frame(catalog, id, false);
			if (place_needs_path(&place))
				continue;
			struct candidates *named =
				table_at(&names, place.function, strlen(place.function));
			frame_id first = named->first[side] ?: id;
			add_candidate(named, side, id,
				      catalog_frame(catalog, first)->path ==
					      catalog_frame(catalog, id)->path);
		}
	}
	const struct catalog *catalog = &sides[BEFORE].profile->catalog;
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		struct place place = place_of_frame(catalog, id, false);
		const struct candidates *named =
			table_find(&names, place.function, strlen(place.function));
		if (!partners[id] && !place_needs_path(&place) && is_pair(named))
			partners[id] = named->first[AFTER];
	}
}

frame_id *pair_functions(const struct profile *baseline, const struct profile *profile)
{
	struct side sides[SIDES];
	side_init(&sides[BEFORE], baseline);
	side_init(&sides[AFTER], profile);
	pair_files(sides, 0);
	for (int components = MOST_COMPONENTS; components > 0; components--)
		pair_files(sides, components);

	frame_id *partners =
		xcalloc((size_t)interner_count(&baseline->catalog.frames) + 1, sizeof *partners);
	pair_by_file(sides, partners);
	pair_by_name(sides, partners);
	side_deinit(&sides[BEFORE]);
	side_deinit(&sides[AFTER]);
	return partners;
}
