/* Copies the frames of the thread that runs PHP, and then gives them their names and lines. */
#pragma once

#include "runtime/php/leaf.h"
#include "runtime/runtime.h"
#include "runtime/snapshot.h"

/* It starts as zeros, but for the first four. */
struct php_reader {
	const struct php_engine *engine;
	const struct memory *live;
	struct diagnostics *diagnostics;
	struct php_opcache opcache;

	struct php_functions functions;
	struct snapshot snapshot;
	prefetch_list copy_prefetch, decode_prefetch;

	/* The latest copy. */
	double request_time;
	struct php_chain chain, later_chain;
	ARRAY(struct php_frame) frames;
	const char *leaf_marker; /* or NULL */
	bool is_at_saved_opline; /* the leaf is known to be */
};

void php_reader_deinit(struct php_reader *reader);

enum copy_result php_reader_copy(struct php_reader *reader, bool held);
/* Whether the line of the copy's leaf must come from the interpreter's registers. */
bool php_reader_lacks_line(const struct php_reader *reader);
/* Returns false if the copy turns out to be torn. */
bool php_reader_decode(struct php_reader *reader, const struct php_loop_view *view,
		       struct frame_list *frames);
