#include "cli/output_options.h"

#include "base/clock.h"
#include "cli/quantity.h"

#include <string.h>
#include <unistd.h>

enum {
	OPTION_JSONL = OUTPUT_FIRST_OPTION,
	/* From here on, the view options. */
	OPTION_SPLIT_THREADS,
	OPTION_THREAD,
	OPTION_STATE,
	OPTION_FROM,
	OPTION_TO,
	OPTION_METRIC,
	OPTION_LINES,
};

static const struct option long_options[] = {
	{"jsonl", no_argument, NULL, OPTION_JSONL},
	{"format", required_argument, NULL, 'f'},
	{"output", required_argument, NULL, 'o'},
	{"split-threads", no_argument, NULL, OPTION_SPLIT_THREADS},
	{"thread", required_argument, NULL, OPTION_THREAD},
	{"state", required_argument, NULL, OPTION_STATE},
	{"from", required_argument, NULL, OPTION_FROM},
	{"to", required_argument, NULL, OPTION_TO},
	{"metric", required_argument, NULL, OPTION_METRIC},
	{"lines", no_argument, NULL, OPTION_LINES},
	{0},
};

const char output_options_help[] =
	"Output:\n"
	"  -f, --format NAME      text, jsonl, flat, collapsed, speedscope, pprof, csv,\n"
	"                         gprof2dot, firefox or html\n"
	"      --jsonl            the same as -f jsonl\n"
	"  -o, --output FILE      write here, not to standard output; .gz compresses.\n"
	"                         Without -f the extension decides: .txt .jsonl\n"
	"                         .flat.jsonl .collapsed .speedscope.json .pb.gz .csv\n"
	"                         .gprof2dot.json .firefox.json .html\n"
	"\n"
	"View:\n"
	"      --split-threads    keep threads apart\n"
	"      --thread NAME|TID  only this thread, or those with this name\n"
	"      --state STATE      only running or only waiting; or a part of running:\n"
	"                         cpu (on a CPU) or queued (ready, but without one)\n"
	"      --from TIME        only from this time since the start: 1.5, 200ms, 2m\n"
	"      --to TIME          only before this time\n"
	"      --metric NAME      samples; rss, if recorded with --memory; or for a\n"
	"                         heap recording peak (its default), live or alloc\n"
	"      --lines            tell the lines of a function apart\n";

void output_options_append(option_list *list)
{
	for (size_t i = 0; i < COUNT_OF(long_options); i++)
		array_push(list, long_options[i]);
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

static bool set_time(int64_t *usec, const char *option, const char *value, struct error *error)
{
	return parse_time(value, USEC_PER_SEC, usec) ||
	       error_set(error, "--%s takes a time since the start, such as 1.5 or 200ms, not '%s'",
			 option, value);
}

static bool set_view(struct view *view, int option, const char *value, struct error *error)
{
	int index;
	switch (option) {
	case OPTION_SPLIT_THREADS:
		view->split_threads = true;
		return true;
	case OPTION_LINES:
		view->lines = true;
		return true;
	case OPTION_THREAD:
		if (view->thread)
			return error_set(
				error,
				"--thread can be given once; --split-threads keeps several apart");
		view->thread = value;
		return *value || error_set(error, "--thread takes a thread's name or tid");
	case OPTION_STATE:
		view->phases = phase_set_named(value);
		return view->phases ||
		       error_set(error, "unknown state '%s'; use cpu, queued, running or waiting",
				 value);
	case OPTION_METRIC:
		view->metric = index = word_index(metric_words, value);
		return index >= 0 ||
		       error_set(error,
				 "unknown metric '%s'; use samples, rss, peak, live or alloc",
				 value);
	case OPTION_FROM:
		return set_time(&view->from_usec, "from", value, error);
	default:
		return set_time(&view->to_usec, "to", value, error);
	}
}

bool output_options_set(struct output_options *options, int option, const char *value,
			struct error *error)
{
	if (option == 'f' || option == OPTION_JSONL)
		return set_format(options, option == 'f' ? value : "jsonl", error);
	if (option == 'o') {
		options->path = strcmp(value, "-") == 0 ? NULL : value;
		return *value ||
		       error_set(error, "--output takes a file name, or - for standard output");
	}
	for (const struct option *known = long_options; known->name; known++)
		if (known->val == option)
			options->view_option = known->name;
	return set_view(&options->view, option, value, error);
}

bool output_options_names_format(const struct output_options *options)
{
	return options->format || (options->path && format_of_path(options->path));
}

bool output_options_resolve(struct output_options *options, struct error *error)
{
	if (!output_options_names_format(options))
		options->format = format_named("text");
	else if (!options->format)
		options->format = format_of_path(options->path);

	if (options->view.from_usec >= options->view.to_usec)
		return error_set(error, "the range is empty: --to must be later than --from, which "
					"is 0 by default");
	if (options->format->gzipped && !options->path && isatty(STDOUT_FILENO))
		return error_set(
			error,
			"%s is binary and standard output is a terminal; add -o profile%s.gz",
			options->format->name, options->format->extensions[0]);
	if (!options->format->write && options->view.metric != METRIC_DEFAULT)
		return error_set(
			error, "a jsonl stream holds every metric; give --metric when you read it");
	return true;
}

bool output_options_is_text(const struct output_options *options)
{
	return options->format->write == write_text;
}

unsigned output_options_keep(const struct output_options *options)
{
	return options->format->keep | options->format->keep_for[options->view.metric];
}

bool output_options_needs_times(const struct output_options *options)
{
	return options->format->needs_times || view_has_range(&options->view);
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
	if (options->view.phases == ONLY_WAITING && mode == MODE_CPU)
		return error_set(error, "--mode cpu samples no waiting thread; use --mode wall "
					"with --state waiting");
	return view_suits_mode(&options->view, mode, error);
}

bool output_options_suits_rotation(const struct output_options *options, struct error *error)
{
	if (!options->path && !options->format->concatenates)
		return error_set(error,
				 "with --rotate each %s profile needs a file of its own; add -o "
				 "'prof-%%Y%%m%%d-%%H%%M%%S%s%s'",
				 options->format->name, options->format->extensions[0],
				 options->format->gzipped ? ".gz" : "");
	if (view_has_range(&options->view))
		return error_set(error, "--from and --to do not go with --rotate; record with "
					"--jsonl, and give them to sprof convert");
	return true;
}
