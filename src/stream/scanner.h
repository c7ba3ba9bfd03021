/*
 * Finds the JSON objects in a file: one a line or spread over many, among stray lines, with the
 * last one perhaps cut short.
 */
#pragma once

#include "stream/input.h"

#include <jansson.h>
#include <stdint.h>

/* Lines of one sort that were passed over. */
struct skipped {
	uint64_t count;
	uint64_t first_line;
	uint64_t last_line;
};

struct scanner {
	struct input input;
	uint64_t line;	      /* at the front of the text, from 1 */
	uint64_t object_line; /* where the latest object began, or the error is */
	uint64_t offset;      /* bytes of text passed */
	size_t line_size;     /* what is left of the front line, or 0 if not yet known */
	struct skipped stray;
	struct skipped cut;
};

enum scan_status {
	SCAN_FAILED,
	SCAN_OBJECT,
	SCAN_NOTHING, /* some text was passed over */
	SCAN_END,
};

void scanner_init(struct scanner *scanner, int fd);
void scanner_deinit(struct scanner *scanner);

/* With SCAN_OBJECT, the caller gets a reference in `object`. */
enum scan_status scanner_next(struct scanner *scanner, json_t **object, struct error *error);
/* Counts the latest object as a stray line. */
void scanner_reject(struct scanner *scanner);
