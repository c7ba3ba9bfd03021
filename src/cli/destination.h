/* Turns the output and view options into a sink. Every command that writes a profile uses it. */
#pragma once

#include "model/sink.h"

#include <getopt.h>

struct destination;
struct plan;

struct destination *destination_create(void);
void destination_destroy(struct destination *destination);

/*
 * For getopt_long: --jsonl, --format, --output and the view options. The list ends with a zero
 * entry. Values other than 'f' and 'o' start at DESTINATION_FIRST_OPTION.
 */
extern const struct option destination_options[];
#define DESTINATION_SHORT_OPTIONS "f:o:"
enum { DESTINATION_FIRST_OPTION = 0x1000 };
/* Their part of --help. */
extern const char destination_help[];

/* Takes one of those options. A failure of this or of the check is a usage error. */
bool destination_set(struct destination *destination, int option, const char *value,
		     struct error *error);
/* Whether -f or an extension gives the format; if not, it will be text. */
bool destination_names_format(const struct destination *destination);
/* Settles the format once all options are in. */
bool destination_check(struct destination *destination, struct error *error);

const char *destination_format(const struct destination *destination);
/* NULL for standard output. */
const char *destination_path(const struct destination *destination);
/* For a command that has options of its own to add. */
struct plan *destination_plan(struct destination *destination);
/* Whether a recording must keep sample times for this format and view. */
bool destination_needs_times(const struct destination *destination);
/* Whether a recording in this mode can feed the view; a failure is a usage error. */
bool destination_suits(const struct destination *destination, enum mode mode, bool tracks_memory,
		       struct error *error);
/* The same for a recording that rotates. */
bool destination_suits_rotation(const struct destination *destination, struct error *error);

/*
 * Both fail at once if the output cannot be written, and leave an existing file alone until
 * there is something to put in its place. A live stream appears under its name when its run
 * begins; any other output when the sink finishes. A closed pipe fails with `number` EPIPE.
 */
struct sink *destination_open(const struct destination *destination, bool live,
			      struct error *error);
/* Writes each run to a file of its own, named by strftime from the path and the run's start. */
struct sink *destination_open_rotating(const struct destination *destination, struct error *error);
