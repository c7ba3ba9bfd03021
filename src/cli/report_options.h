/* The options of the reports, which work on a stream that is read and on a live recording. */
#pragma once

#include "base/array.h"
#include "export/format.h"

#include <getopt.h>

/* Their values for getopt_long start here. */
enum { REPORT_FIRST_OPTION = 0x2000 };

/* Ends with the zero entry. */
extern const struct option report_long_options[];
/* Their part of --help. */
extern const char report_options_help[];

/* Any failure of these is a usage error. */
bool report_options_set(struct report_options *report, int option, char *value,
			struct error *error);
bool report_options_check(const struct report_options *report, const struct format *format,
			  const struct view *view, struct error *error);
