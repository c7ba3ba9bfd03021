#include "cli/view_options.h"

#include "base/clock.h"
#include "cli/quantity.h"

#include <strings.h>

enum {
	/* These four are in the order of enum pattern_use. */
	OPTION_FOCUS = VIEW_FIRST_OPTION,
	OPTION_IGNORE,
	OPTION_SHOW,
	OPTION_HIDE,
	OPTION_MINE,
	OPTION_GROUP_BY,
	OPTION_SORT,
	OPTION_SPLIT_THREADS,
	OPTION_THREAD,
	OPTION_PROCESS,
	OPTION_STATE,
	OPTION_FROM,
	OPTION_TO,
	OPTION_METRIC,
	OPTION_LINES,
};

const struct option view_long_options[] = {
	{"focus", required_argument, NULL, OPTION_FOCUS},
	{"ignore", required_argument, NULL, OPTION_IGNORE},
	{"show", required_argument, NULL, OPTION_SHOW},
	{"hide", required_argument, NULL, OPTION_HIDE},
	{"mine", no_argument, NULL, OPTION_MINE},
	{"group-by", required_argument, NULL, OPTION_GROUP_BY},
	{"sort", required_argument, NULL, OPTION_SORT},
	{"split-threads", no_argument, NULL, OPTION_SPLIT_THREADS},
	{"thread", required_argument, NULL, OPTION_THREAD},
	{"process", required_argument, NULL, OPTION_PROCESS},
	{"state", required_argument, NULL, OPTION_STATE},
	{"from", required_argument, NULL, OPTION_FROM},
	{"to", required_argument, NULL, OPTION_TO},
	{"metric", required_argument, NULL, OPTION_METRIC},
	{"lines", no_argument, NULL, OPTION_LINES},
	{0},
};

const char view_options_help[] =
	"View (a PATTERN is a regular expression for a function, path or module):\n"
	"      --mine             only your own frames, with their library calls\n"
	"      --focus PATTERN    only the samples that have such a frame\n"
	"      --ignore PATTERN   only those that have none\n"
	"      --show PATTERN     only such frames; the rest is charged to callers\n"
	"      --hide PATTERN     all frames but those\n"
	"      --group-by KEY     function, line, file, package, module or program\n"
	"      --lines            the same as --group-by line\n"
	"      --sort ORDER       of tables: self (default) or total\n"
	"      --thread NAME|TID  only these threads; takes * and ?, and may be repeated\n"
	"      --process NAME|PID the same for processes\n"
	"      --split-threads    keep threads apart\n"
	"      --state STATE      only running or only waiting; or a part of running:\n"
	"                         cpu (on a CPU) or queued (ready, but without one)\n"
	"      --from TIME        only from this time since the start: 1.5, 200ms, 2m\n"
	"      --to TIME          only before this time\n"
	"      --metric NAME      samples; tasks, the time of asyncio tasks and\n"
	"                         goroutines, if recorded with --tasks, which it\n"
	"                         implies; rss, the growth of resident memory that\n"
	"                         stayed, if recorded with --memory; or for a heap\n"
	"                         recording peak (its default), live, alloc, or\n"
	"                         leaked: allocated between --from and --to, and\n"
	"                         still live at the end of the recording\n";

static const char *const sort_words[] = {"self", "total", NULL};

static bool set_time(int64_t *usec, const char *option, const char *value, struct error *error)
{
	return parse_time(value, USEC_PER_SEC, usec) ||
	       error_set(error, "--%s takes a time since the start, such as 1.5 or 200ms, not '%s'",
			 option, value);
}

static bool add_pattern(struct view *view, enum pattern_use use, const char *value,
			struct error *error)
{
	struct error cause;
	return pattern_list_add(&view->patterns[use], value, &cause) ||
	       error_set(error,
			 "--%s '%s' is no regular expression (%s); write .* for any text, and \\ "
			 "before a bracket or a +",
			 view_long_options[use].name, value, cause.message);
}

static bool set_group(struct view *view, const char *value, struct error *error)
{
	bool by_line = strcasecmp(value, "line") == 0;
	int index = by_line ? GROUP_FUNCTION : word_index_in_any_case(group_words, value);
	view->lines |= by_line;
	view->group = (enum group_by)index;
	return index >= 0 || error_set(error,
				       "unknown --group-by '%s'; use function, line, file, "
				       "package, module or program",
				       value);
}

bool view_options_set(struct view *view, int option, const char *value, struct error *error)
{
	int index;
	switch (option) {
	case OPTION_MINE:
		return view->mine = true;
	case OPTION_GROUP_BY:
		return set_group(view, value, error);
	case OPTION_SORT:
		index = word_index_in_any_case(sort_words, value);
		view->by_total = index == 1;
		return index >= 0 ||
		       error_set(error, "unknown --sort '%s'; use self or total", value);
	case OPTION_SPLIT_THREADS:
		return view->split_threads = true;
	case OPTION_LINES:
		return view->lines = true;
	case OPTION_THREAD:
		array_push(&view->threads, value);
		return *value || error_set(error, "--thread takes a thread's name or tid");
	case OPTION_PROCESS:
		array_push(&view->processes, value);
		return *value || error_set(error, "--process takes a process's name or pid");
	case OPTION_STATE:
		view->phases = phase_set_named(value);
		return view->phases ||
		       error_set(error, "unknown state '%s'; use cpu, queued, running or waiting",
				 value);
	case OPTION_METRIC:
		view->metric = index = word_index_in_any_case(metric_words, value);
		return index >= 0 || error_set(error,
					       "unknown metric '%s'; use samples, rss, peak, live, "
					       "alloc, leaked or tasks",
					       value);
	case OPTION_FROM:
		return set_time(&view->from_usec, "from", value, error);
	case OPTION_TO:
		return set_time(&view->to_usec, "to", value, error);
	default:
		return add_pattern(view, (enum pattern_use)(option - OPTION_FOCUS), value, error);
	}
}
