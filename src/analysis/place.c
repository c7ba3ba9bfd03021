#include "analysis/place.h"

#include "base/macros.h"

struct place place_of_frame(const struct catalog *catalog, frame_id id, bool with_line)
{
	const struct frame *frame = catalog_frame(catalog, id);
	const char *function = catalog_string(catalog, frame->function);
	return (struct place){
		.function = *function ? function : "[unknown]",
		.path = catalog_string(catalog, frame->path),
		.module = catalog_string(catalog, frame->module),
		.line = with_line ? MAX(frame->line, 0) : 0,
		.language = frame->language,
		.interpreted = catalog_language(catalog, frame->language)->interpreted,
	};
}
