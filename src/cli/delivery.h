/* The sink that takes runs all the way to an output, and says what the user should know of it. */
#pragma once

#include "export/format.h"

/* What it points to must outlive the sink. */
struct plan {
	const struct format *format;
	const char *path; /* NULL for standard output */
	struct view view;
	struct report_options report;
	const struct profile *baseline;
};

enum delivery_flags {
	DELIVER_RECORDING = 1 << 0, /* the runs are live, and their notices have been said */
	DELIVER_EARLY = 1 << 1,	    /* a stream takes its name when it begins */
	DELIVER_NEW_NAME = 1 << 2,  /* never replace a file */
};

struct sink *delivery_open(const struct plan *plan, unsigned flags, struct error *error);

/* The parts of the timeline that the plan's format shows: enum keep. */
unsigned plan_keep(const struct plan *plan);
