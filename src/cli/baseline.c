#include "cli/baseline.h"

#include "analysis/merge.h"
#include "cli/message.h"
#include "stream/reader.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void say_warning(void *context, const char *message)
{
	(void)context;
	say("%s", message);
}

bool read_into(struct sink *sink, const path_list *paths, struct error *error)
{
	return read_streams(paths->items, paths->count, sink,
			    (struct warnings){.warn = say_warning}, error) &&
	       sink_finish(sink, error);
}

bool includes_file(const path_list *paths, const char *wanted)
{
	struct stat file, other;
	if (stat(wanted, &file) != 0 || !S_ISREG(file.st_mode))
		return false;
	array_for_each (path, paths)
		if ((strcmp(*path, "-") == 0 ? fstat(STDIN_FILENO, &other) : stat(*path, &other)) ==
			    0 &&
		    other.st_dev == file.st_dev && other.st_ino == file.st_ino)
			return true;
	return false;
}

bool read_baseline(struct output_options *options, struct error *error)
{
	if (!options->report.baselines.count)
		return true;
	options->baseline = profile_create(&options->view, output_options_keep(options));
	if (!read_into(profile_sink(options->baseline), &options->report.baselines, error))
		return false;
	if (options->baseline->runs_without_stacks && !options->format->without_stacks)
		return error_set(error,
				 "cannot write %s: the baseline holds no stacks; sprof report "
				 "--diff compares its totals",
				 options->format->name);
	if (options->report.rates && !options->baseline->covered_usec)
		return error_set(error,
				 "the baseline has no length, and so no rates; leave out --rates");
	if (!profile_total(options->baseline))
		say("the baseline is empty%s",
		    view_filters(&options->view) ? ": nothing in it matches these filters" : "");
	return true;
}
