/* The options that make a view. */
#pragma once

#include "analysis/view.h"

#include <getopt.h>

/* Their values for getopt_long start here. */
enum { VIEW_FIRST_OPTION = 0x1000 };

/* Ends with the zero entry. */
extern const struct option view_long_options[];
/* Their part of --help. */
extern const char view_options_help[];

/* The value must outlive the view. A failure is a usage error. */
bool view_options_set(struct view *view, int option, const char *value, struct error *error);
