/* The formats that a profile is written in: one row each, and one file each. */
#pragma once

#include "export/writers.h"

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
	bool for_people;     /* it is read, not parsed, so its view tidies imports */
	bool concatenates;   /* one document may follow another in a file */
};

/* The last row has no name. */
extern const struct format formats[];

/* Both return NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);
/* The extension, if it is that of a well-known format which sprof does not write; or NULL. */
const char *foreign_extension_of(const char *path);
