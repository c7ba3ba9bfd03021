/* What the output and view options ask for. Every command that writes a profile takes them. */
#pragma once

#include "base/array.h"
#include "export/format.h"

#include <getopt.h>

/* What it points to must outlive any sink that is made from it. */
struct plan {
	const struct format *format;
	const char *path; /* NULL for standard output */
	struct view view;
	const char *view_option; /* the name of one that was given */
	struct report_options report;
	const struct profile *baseline;
};

#define PLAN_INIT ((struct plan){.view = VIEW_OF_EVERYTHING})

typedef ARRAY(struct option) option_list;

/*
 * Ends a list for getopt_long with --jsonl, --format, --output, the view options and the zero
 * entry. Values other than 'f' and 'o' start at PLAN_FIRST_OPTION.
 */
void plan_complete_options(option_list *options);
#define PLAN_SHORT_OPTIONS "f:o:"
enum { PLAN_FIRST_OPTION = 0x1000 };
/* Their part of --help. */
extern const char plan_help[];

/* Takes one of those options. Any failure, here and below, is a usage error. */
bool plan_set(struct plan *plan, int option, const char *value, struct error *error);
/* Whether -f or an extension gives the format; if not, it will be text. */
bool plan_names_format(const struct plan *plan);
/* Chooses the format once all options are in. The rest of these functions need that. */
bool plan_settle(struct plan *plan, struct error *error);

bool plan_is_text(const struct plan *plan);
/* The parts of the timeline that the format shows: enum keep. */
unsigned plan_keep(const struct plan *plan);
/* Whether a recording must keep sample times for this format and view. */
bool plan_needs_times(const struct plan *plan);
/* Whether a recording in this mode can feed the view. */
bool plan_suits(const struct plan *plan, enum mode mode, bool tracks_memory, struct error *error);
/* The same for a recording that rotates. */
bool plan_suits_rotation(const struct plan *plan, struct error *error);
