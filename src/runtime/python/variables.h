/* A frame's arguments and local variables, as text. Nothing runs in the target. */
#pragma once

#include "runtime/python/frame_chain.h"
#include "runtime/snapshot.h"

/* All zeros at first. */
struct variable_reader {
	struct snapshot snapshot;
	prefetch_list prefetch;
};

/*
 * New strings with a line "name = value" for each bound variable, or NULL. A last line whose name
 * is an ellipsis says what is left out.
 */
struct variable_lines {
	char *arguments, *locals;
};

void variable_reader_deinit(struct variable_reader *reader);

/* Other threads may change the values, so each is read twice. `live` should not be a snapshot. */
struct variable_lines variables_read(struct variable_reader *reader, struct python_memory live,
				     const struct chain_link *link, bool is_running);
