#include "analysis/source_paths.h"

#define SEVERAL UINT32_MAX

void source_paths_deinit(struct source_paths *paths)
{
	table_deinit(&paths->by_function);
}

static void list_paths(struct source_paths *paths)
{
	paths->by_function = TABLE_OF(string_id);
	for (frame_id id = 1; id <= interner_count(&paths->catalog->frames); id++) {
		const struct frame *frame = catalog_frame(paths->catalog, id);
		if (frame->line <= 0 || !frame->module)
			continue;
		const string_id key[] = {frame->function, frame->module};
		string_id *path = table_at(&paths->by_function, key, sizeof key);
		*path = !*path || *path == frame->path ? frame->path : SEVERAL;
	}
}

string_id source_path_of(struct source_paths *paths, const struct frame *frame)
{
	if (frame->line > 0 || !frame->module || frame->path != frame->module)
		return frame->path;
	if (!paths->by_function.value_size)
		list_paths(paths);
	const string_id key[] = {frame->function, frame->module};
	const string_id *path = table_find(&paths->by_function, key, sizeof key);
	return path && *path != SEVERAL ? *path : frame->path;
}
