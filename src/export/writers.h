/* What a format is written from, and the writer of each. format.c has their table. */
#pragma once

#include "analysis/comparison.h"
#include "model/sink.h"

#include <stdio.h>

typedef ARRAY(char *) path_list;

/* What the text format and the page show. All zeros is the summary. */
struct report_options {
	bool tree;
	bool waits;
	const char *callers; /* these three name a function */
	const char *source;
	const char *longest;
	const char *source_root;
	bool embeds_source; /* of all the user's own functions */
	path_list baselines;
	bool rates;
	bool has_gate; /* growth beyond this percentage is a failure */
	double gate_percent;
	size_t limit; /* rows in each table; 0 for the default */
	int width;    /* of the terminal; 0 when there is none to fit */
};

/* The function that the report is about, or NULL. */
static inline const char *report_function(const struct report_options *report)
{
	return report->callers ?: report->source ?: report->longest;
}

static inline bool report_is_summary(const struct report_options *report)
{
	return !report->tree && !report->waits && !report_function(report) &&
	       !report->baselines.count;
}

struct document {
	const struct profile *profile;
	const struct profile *baseline; /* of the same mode and view, for --diff; or NULL */
	struct report_options report;
	/* For what a format had to leave out. */
	void (*say)(const char *format, ...) PRINTF_LIKE(1);
};

static inline struct comparison document_comparison(const struct document *document)
{
	return (struct comparison){document->baseline, document->profile, document->report.rates};
}

/* A writer need not check its writes: the file's owner does. */
typedef bool format_writer(FILE *file, const struct document *document, struct error *error);

format_writer write_text, write_flat, write_collapsed, write_speedscope, write_pprof, write_csv,
	write_gprof2dot, write_firefox, write_html, write_svg;
struct sink *stream_flat(FILE *file, const struct view *view);
