#include "cli/output_options.h"

#include "analysis/merge.h"
#include "cli/message.h"
#include "cli/report_options.h"
#include "cli/view_options.h"

#include <string.h>
#include <unistd.h>

enum { OPTION_JSONL = 0x800 };

static const struct option long_options[] = {
	{"jsonl", no_argument, NULL, OPTION_JSONL},
	{"format", required_argument, NULL, 'f'},
	{"output", required_argument, NULL, 'o'},
	{0},
};

static const char help[] =
	"Output:\n"
	"  -f, --format NAME      text, jsonl, flat, collapsed, speedscope, pprof, csv,\n"
	"                         gprof2dot, firefox, html or svg\n"
	"      --jsonl            the same as -f jsonl\n"
	"  -o, --output FILE      write here, not to standard output; .gz compresses.\n"
	"                         Without -f the extension decides: .txt .jsonl\n"
	"                         .flat.jsonl .collapsed .speedscope.json .pb.gz .csv\n"
	"                         .gprof2dot.json .firefox.json .html .svg\n";

void output_options_deinit(struct output_options *options)
{
	profile_destroy(options->baseline);
	view_deinit(&options->view);
	array_deinit(&options->report.baselines);
}

void output_options_print_help(void)
{
	printf("%s\n%s\n%s", help, view_options_help, report_options_help);
}

void output_options_append(option_list *list)
{
	const struct option *const tables[] = {long_options, view_long_options,
					       report_long_options};
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct option *option = tables[i]; option->name; option++)
			array_push(list, *option);
	array_push(list, (struct option){0});
}

static bool set_format(struct output_options *options, const char *name, struct error *error)
{
	const struct format *format = format_named(name);
	if (format && options->format && format != options->format)
		return error_set(error, "cannot write both %s and %s; choose one format",
				 options->format->name, name);
	options->format = format;
	if (format)
		return true;
	char known[256], *end = known;
	for (format = formats; format->name; format++)
		end = stpcpy(stpcpy(end, format == formats ? ""
					 : format[1].name  ? ", "
							   : " or "),
			     format->name);
	return error_set(error, "unknown format '%s'; use %s", name, known);
}

static const char *name_of(const struct option *known, int option)
{
	while (known->val != option)
		known++;
	return known->name;
}

bool output_options_set(struct output_options *options, int option, char *value,
			struct error *error)
{
	if (option == 'f' || option == OPTION_JSONL)
		return set_format(options, option == 'f' ? value : "jsonl", error);
	if (option == 'o') {
		options->path = strcmp(value, "-") == 0 ? NULL : value;
		return *value ||
		       error_set(error, "--output takes a file name, or - for standard output");
	}
	if (option >= REPORT_FIRST_OPTION) {
		options->report_option = name_of(report_long_options, option);
		return report_options_set(&options->report, option, value, error);
	}
	if (!view_options_set(&options->view, option, value, error))
		return false;
	/* This one also asks for tasks to be recorded, so it has a meaning even for a stream. */
	const char *name = name_of(view_long_options, option);
	if (strcmp(name, "metric") != 0 || options->view.metric != METRIC_TASKS)
		options->view_option = name;
	return true;
}

bool output_options_names_format(const struct output_options *options)
{
	return options->format || (options->path && format_of_path(options->path));
}

bool output_options_resolve(struct output_options *options, struct error *error)
{
	if (!output_options_names_format(options)) {
		options->format = format_named("text");
		const char *foreign = options->path ? foreign_extension_of(options->path) : NULL;
		if (foreign)
			say("%s will hold the text summary, as sprof has no %s format; for "
			    "another, "
			    "give -f, or an extension such as .jsonl, .speedscope.json, .pb.gz, "
			    ".html or .svg",
			    options->path, foreign);
	} else if (!options->format) {
		options->format = format_of_path(options->path);
	}
	options->view.tidies_imports = options->format->for_people;
	/* The other formats have no place but the total in which to show a spike. */
	options->view.keeps_spikes = !options->format->for_people;
	options->view.wanted_function = report_function(&options->report);

	if (options->view.from_usec >= options->view.to_usec)
		return error_set(error, "the range is empty: --to must be later than --from, which "
					"is 0 by default");
	if (options->format->gzipped && !options->path && isatty(STDOUT_FILENO))
		return error_set(
			error,
			"%s is binary and standard output is a terminal; add -o profile%s.gz",
			options->format->name, options->format->extensions[0]);
	if (!options->format->write && options->view.metric != METRIC_DEFAULT &&
	    options->view.metric != METRIC_TASKS)
		return error_set(
			error, "a jsonl stream holds every metric; give --metric when you read it");
	if (options->view.metric == METRIC_TASKS && options->view.threads.count)
		return error_set(error, "a task belongs to a process, not to a thread; leave out "
					"--thread, and choose tasks with --process or --focus");
	return report_options_check(&options->report, options->format, &options->view, error);
}

bool output_options_is_text(const struct output_options *options)
{
	return options->format->write == write_text;
}

static unsigned keep_for_report(const struct output_options *options)
{
	if (options->report.longest)
		return KEEP_TIMED_SPANS | KEEP_WINDOW_SPANS;
	if (options->report.waits)
		return KEEP_HELD_WAITS;
	if (output_options_is_text(options) && report_is_summary(&options->report))
		return KEEP_HELD_WAITS | KEEP_LOOP_BLOCKS | KEEP_COMPANION | KEEP_RISES;
	return 0;
}

unsigned output_options_keep(const struct output_options *options)
{
	return options->format->keep | options->format->keep_for[options->view.metric] |
	       keep_for_report(options);
}

bool output_options_needs_times(const struct output_options *options)
{
	return options->format->needs_times || view_has_range(&options->view) ||
	       options->report.longest;
}

bool output_options_suits_mode(const struct output_options *options, enum mode mode,
			       struct error *error)
{
	enum metric metric = view_metric(&options->view, mode);
	if (options->baseline && options->baseline->mode != mode)
		return error_set(
			error,
			"cannot compare a %s run with a %s baseline; record both in one mode",
			mode_words[mode], mode_words[options->baseline->mode]);
	if (options->report.longest && metric != METRIC_SAMPLES)
		return error_set(error,
				 "--longest goes by samples, and the %s metric counts bytes; "
				 "record with --mode wall, and give no --metric",
				 metric_words[metric]);
	if (options->report.waits && mode != MODE_WALL && metric != METRIC_TASKS)
		return error_set(error,
				 "--waits needs every wait, which %s mode does not sample; record "
				 "with --mode wall",
				 mode_words[mode]);
	if (options->report.waits && !metric_is_time(metric))
		return error_set(
			error,
			"--waits goes by time, and the %s metric counts bytes; leave out --metric",
			metric_words[metric]);
	if (options->report.rates && !metric_grows_with_time(metric))
		return error_set(error,
				 "the %s metric is of one instant, and has no rate; use --metric "
				 "alloc, or leave out --rates",
				 metric_words[metric]);
	return true;
}

bool output_options_suits(const struct output_options *options, enum mode mode, bool tracks_memory,
			  struct error *error)
{
	if (!options->format->write && options->view_option)
		return error_set(error,
				 "a jsonl recording keeps everything; give --%s to sprof report or "
				 "sprof convert",
				 options->view_option);
	if (options->view.metric == METRIC_RSS && !tracks_memory && mode != MODE_HEAP)
		return error_set(error, "--metric rss needs --memory");
	if (options->view.phases == ONLY_WAITING && mode == MODE_CPU &&
	    options->view.metric != METRIC_TASKS)
		return error_set(error, "--mode cpu samples no waiting thread; use --mode wall "
					"with --state waiting");
	return output_options_suits_mode(options, mode, error) &&
	       view_suits_mode(&options->view, mode, error);
}

bool output_options_suits_rotation(const struct output_options *options, struct error *error)
{
	if (!options->path && !options->format->concatenates)
		return error_set(error,
				 "with --rotate each %s profile needs a file of its own; add -o "
				 "'prof-%%Y%%m%%d-%%H%%M%%S%s%s'",
				 options->format->name, options->format->extensions[0],
				 options->format->gzipped ? ".gz" : "");
	if (options->report.has_gate)
		return error_set(error, "--fail-over judges one recording; leave out --rotate");
	if (view_has_range(&options->view))
		return error_set(error, "--from and --to do not go with --rotate; record with "
					"--jsonl, and give them to sprof convert");
	return true;
}
