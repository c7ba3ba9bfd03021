/* What a format is written from, and the writer of each. format.c has their table. */
#pragma once

#include "analysis/profile.h"
#include "model/sink.h"

#include <stdio.h>

/* What the text format shows. All zeros is the summary. */
struct report_options {
	bool tree;
	const char *callers; /* of this function */
	size_t limit;	     /* rows in each table; 0 for the default */
	int width;	     /* of the terminal; 0 when there is none to fit */
};

struct document {
	const struct profile *profile;
	const struct profile *baseline; /* of the same mode and view, for --diff; or NULL */
	struct report_options report;
	void (*say)(const char *format, ...)
		PRINTF_LIKE(1); /* for what a format had to leave out */
};

/* A writer need not check its writes: the file's owner does. */
typedef bool format_writer(FILE *file, const struct document *document, struct error *error);

format_writer write_text, write_flat, write_collapsed, write_speedscope, write_pprof, write_csv,
	write_gprof2dot, write_firefox, write_html;
struct sink *stream_flat(FILE *file, const struct view *view);
