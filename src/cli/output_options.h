/* What the output, view and report options ask for. Every command that writes a profile takes them.
 */
#pragma once

#include "base/array.h"
#include "export/format.h"

#include <getopt.h>

/* What it points to must outlive any sink that is made from it. */
struct output_options {
	const struct format *format;
	const char *path; /* NULL for standard output */
	struct view view;
	const char *view_option; /* the name of one that was given */
	struct report_options report;
	const char *report_option; /* the same */
	struct profile *baseline;
	bool *gate_failed; /* gets the verdict of --fail-over */
};

#define OUTPUT_OPTIONS_INIT ((struct output_options){.view = VIEW_OF_EVERYTHING})

/* For the original only: a copy shares what it holds. */
void output_options_deinit(struct output_options *options);

typedef ARRAY(struct option) option_list;

/* Ends a list for getopt_long with the output, view and report options, and the zero entry. */
void output_options_append(option_list *list);
#define OUTPUT_SHORT_OPTIONS "f:o:"
/* Their part of --help. */
void output_options_print_help(void);

/* Takes one of those options. Any failure, here and below, is a usage error. */
bool output_options_set(struct output_options *options, int option, char *value,
			struct error *error);
/* Whether -f or an extension gives the format; if not, it will be text. */
bool output_options_names_format(const struct output_options *options);
/* Chooses the format once all options are in, and warns of a misleading extension. The rest of
 * these functions need that. */
bool output_options_resolve(struct output_options *options, struct error *error);

bool output_options_is_text(const struct output_options *options);
/* The parts of the timeline that the format shows: enum keep. */
unsigned output_options_keep(const struct output_options *options);
/* Whether a recording must keep sample times for this format and view. */
bool output_options_needs_times(const struct output_options *options);
/* Whether a run in this mode suits the baseline and the report. */
bool output_options_suits_mode(const struct output_options *options, enum mode mode,
			       struct error *error);
/* Whether a recording in this mode can feed those and the view. */
bool output_options_suits(const struct output_options *options, enum mode mode, bool tracks_memory,
			  struct error *error);
/* The same for a recording that rotates. */
bool output_options_suits_rotation(const struct output_options *options, struct error *error);
