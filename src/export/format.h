/* The formats that a profile is written in: one row each, and one file each. */
#pragma once

#include "analysis/profile.h"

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

struct format {
	const char *name;
	const char *extensions[4]; /* each may be followed by ".gz" */
	format_writer *write;	   /* NULL for jsonl, which the stream's own writer takes care of */
	/* For a format that writes some of its output as windows arrive, before `write`. */
	struct sink *(*stream)(FILE *file, const struct view *view);
	unsigned keep; /* the parts of the timeline that it shows: enum keep */
	unsigned keep_for[METRIC_DEFAULT + 1]; /* and those that it shows with one metric */
	bool needs_times;		       /* a recording keeps sample times for it */
	bool counts_intervals;		       /* its values are samples, not times */
	bool gzipped;	     /* always, which also makes it unfit for a terminal */
	bool without_stacks; /* it can be written from a stream that holds none */
	bool compares;	     /* it can show a baseline */
	bool concatenates;   /* one document may follow another in a file */
};

/* The last row has no name. */
extern const struct format formats[];

/* Both return NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

format_writer write_text, write_flat, write_collapsed, write_speedscope, write_pprof, write_csv,
	write_gprof2dot, write_firefox, write_html;
struct sink *stream_flat(FILE *file, const struct view *view);
