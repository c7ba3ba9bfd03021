/*
 * The source text of a function. A stream may name any path, so a file is taken for the function's
 * source only if the stream has its digest, or the file defines the function where it has lines.
 */
#pragma once

#include "analysis/line_costs.h"
#include "code/source_file.h"

/* Keeps the file that was last read. Set the first two members; `root` may be NULL. */
struct source_reader {
	const struct profile *profile;
	const char *root; /* a folder with a copy of the sources */

	string_id path;
	char *found_path;
	enum source_status status;
	struct source_file file;
	source_line_list lines;
};

void source_reader_deinit(struct source_reader *reader);

struct listed_line {
	int32_t number;
	const char *text; /* holds until the reader is next used; not yet printable */
};

struct listing {
	ARRAY(struct listed_line) lines; /* in order; long stretches without cost are left out */
	char *remark;			 /* why there are none, or why they may mislead; or NULL */
};

/* For the function of the frame, whose costs these are. */
struct listing list_source(struct source_reader *reader, frame_id frame,
			   const line_cost_list *costs);
void listing_deinit(struct listing *listing);
