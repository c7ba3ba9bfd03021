/*
 * Where a profile is written: standard output or a file, plain or gzip. A file takes its name
 * only when it is published, so a failure before then leaves the folder as it was.
 *
 * A failure keeps its errno in error->number. The caller ignores SIGPIPE to get EPIPE.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum output_flags {
	OUTPUT_GZIP = 1 << 0,	  /* implied by a name that ends in .gz */
	OUTPUT_NEW_NAME = 1 << 1, /* never replace a file: p.jsonl becomes p-1.jsonl, and so on */
};

struct output;

/* NULL or "-" is standard output. Fails at once if the path cannot be written. */
struct output *output_open(const char *path, unsigned flags, struct error *error);
/* Discards what was never published. Accepts NULL. */
void output_destroy(struct output *output);

/* Write here and do not close it. A failed write is reported by the next flush or commit. */
FILE *output_file(struct output *output);
/* The path, which publishing may change under OUTPUT_NEW_NAME, or "standard output". */
const char *output_name(const struct output *output);

/* Writes out all buffered data, in a form that can be read even if nothing follows. */
bool output_flush(struct output *output, struct error *error);
/* Flushes, and gives the file its name while writing goes on. */
bool output_publish(struct output *output, struct error *error);
/* Ends the output and publishes it. Only output_name and output_destroy may follow. */
bool output_commit(struct output *output, struct error *error);
