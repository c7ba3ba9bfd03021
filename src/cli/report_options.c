#include "cli/report_options.h"

#include "cli/quantity.h"

#include <sys/stat.h>

enum {
	OPTION_TREE = REPORT_FIRST_OPTION,
	OPTION_WAITS,
	OPTION_CALLERS,
	OPTION_SOURCE,
	OPTION_SOURCE_ROOT,
	OPTION_EMBED_SOURCE,
	OPTION_LONGEST,
	OPTION_DIFF,
	OPTION_RATES,
	OPTION_FAIL_OVER,
	OPTION_LIMIT,
};

const struct option report_long_options[] = {
	{"tree", no_argument, NULL, OPTION_TREE},
	{"waits", no_argument, NULL, OPTION_WAITS},
	{"callers", required_argument, NULL, OPTION_CALLERS},
	{"source", required_argument, NULL, OPTION_SOURCE},
	{"source-root", required_argument, NULL, OPTION_SOURCE_ROOT},
	{"embed-source", no_argument, NULL, OPTION_EMBED_SOURCE},
	{"longest", required_argument, NULL, OPTION_LONGEST},
	{"diff", required_argument, NULL, OPTION_DIFF},
	{"rates", no_argument, NULL, OPTION_RATES},
	{"fail-over", required_argument, NULL, OPTION_FAIL_OVER},
	{"limit", required_argument, NULL, OPTION_LIMIT},
	{0},
};

const char report_options_help[] =
	"Reports (FUNC is a name, a part of one, or FILE:NAME):\n"
	"      --tree             the call tree, with branches under 1% folded\n"
	"      --waits            what was waited on, and the stacks that held each lock\n"
	"      --callers FUNC     who calls FUNC, and what it calls\n"
	"      --source FUNC      its source text, with the cost of each line\n"
	"      --embed-source     put the text of all your own functions into the page\n"
	"      --source-root DIR  look for source files under this folder first\n"
	"      --longest FUNC     the longest unbroken stretches in it; needs --raw\n"
	"      --diff BASELINE    what grew and what shrank since that stream\n"
	"      --rates            with --diff: compare amounts a second\n"
	"      --fail-over N      with --diff: exit with status 3 if the total grew by\n"
	"                         more than N percent, beyond sampling noise\n"
	"      --limit N          the number of rows in each table\n";

static bool set_function(const char **function, const char *option, const char *value,
			 struct error *error)
{
	*function = value;
	return *value || error_set(error, "--%s takes a function's name, or a part of it", option);
}

bool report_options_set(struct report_options *report, int option, char *value, struct error *error)
{
	int64_t limit = 0;
	struct stat folder;
	switch (option) {
	case OPTION_TREE:
		return report->tree = true;
	case OPTION_WAITS:
		return report->waits = true;
	case OPTION_CALLERS:
		return set_function(&report->callers, "callers", value, error);
	case OPTION_SOURCE:
		return set_function(&report->source, "source", value, error);
	case OPTION_LONGEST:
		return set_function(&report->longest, "longest", value, error);
	case OPTION_SOURCE_ROOT:
		report->source_root = value;
		return (stat(value, &folder) == 0 && S_ISDIR(folder.st_mode)) ||
		       error_set(error, "--source-root takes a folder, and '%s' is none", value);
	case OPTION_EMBED_SOURCE:
		return report->embeds_source = true;
	case OPTION_DIFF:
		array_push(&report->baselines, value);
		return true;
	case OPTION_RATES:
		return report->rates = true;
	case OPTION_FAIL_OVER:
		report->has_gate = true;
		return parse_percent(value, &report->gate_percent) ||
		       error_set(error,
				 "--fail-over takes a percentage, such as 10 or 2.5%%, not '%s'",
				 value);
	default:
		if (!parse_count(value, &limit) || !limit)
			return error_set(error,
					 "--limit takes a number of rows, 1 or more, not '%s'",
					 value);
		report->limit = (size_t)limit;
		return true;
	}
}

static bool check_format(const struct report_options *report, const struct format *format,
			 struct error *error)
{
	bool is_text = format->write == write_text, is_page = format->write == write_html;
	if ((report->tree || report->callers || report->limit) && !is_text)
		return error_set(error,
				 "--tree, --callers and --limit are for the text format, not %s",
				 format->name);
	if ((report->longest || report->waits) && !is_text)
		return error_set(error, "--%s is for the text format, not %s",
				 report->waits ? "waits" : "longest", format->name);
	if (report->source && !is_text && !is_page)
		return error_set(error, "--source is for the text and html formats, not %s",
				 format->name);
	if (report->embeds_source && !is_page)
		return error_set(error,
				 "--embed-source is for the html format, not %s; --source FUNC "
				 "prints one function",
				 format->name);
	if (report->baselines.count && !format->compares)
		return error_set(error, "--diff is for the text and html formats, not %s",
				 format->name);
	return true;
}

static bool check_waits(const struct report_options *report, const struct view *view,
			struct error *error)
{
	if (report->tree || report_function(report) || report->baselines.count)
		return error_set(error, "--waits is a report of its own; choose one report");
	if (!phase_set_has(view->phases, PHASE_WAITING))
		return error_set(error, "--waits is about waiting; leave out --state %s",
				 phase_set_word(view->phases));
	if (view->split_threads)
		return error_set(error, "--waits does not keep threads apart; leave out "
					"--split-threads, and choose some with --thread");
	return true;
}

bool report_options_check(const struct report_options *report, const struct format *format,
			  const struct view *view, struct error *error)
{
	bool compares = report->baselines.count > 0;
	int reports = report->tree + (report->callers != NULL) + compares;
	if (reports > 1)
		return error_set(error,
				 "--tree, --callers and --diff are separate reports; choose one");
	if (reports + (report->longest != NULL) + (report->source && format->write != write_html) >
	    1)
		return error_set(
			error,
			"--source and --longest are reports of their own; choose one report");
	if (report->waits && !check_waits(report, view, error))
		return false;
	if (report->longest && view->metric == METRIC_TASKS)
		return error_set(error, "--longest follows a thread through time, and tasks are "
					"only counted; leave out --metric tasks");
	if ((report->rates || report->has_gate) && !compares)
		return error_set(error, "--%s compares with a baseline; add --diff BASELINE",
				 report->rates ? "rates" : "fail-over");
	if (report->source_root && !report->source && !report->embeds_source)
		return error_set(error, "--source-root is for --source or --embed-source; add one");
	if ((report->source || report->embeds_source) && view->group != GROUP_FUNCTION)
		return error_set(error, "source is shown by function; leave out --group-by");
	return check_format(report, format, error);
}
