#include "cli/replay.h"

#include "analysis/merge.h"
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/json_scratch.h"
#include "cli/message.h"
#include "cli/output_sink.h"
#include "cli/quantity.h"
#include "stream/reader.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum { OPTION_TREE = 0x100, OPTION_CALLERS, OPTION_LIMIT, OPTION_DIFF };

static const struct option own_options[] = {
	{"tree", no_argument, NULL, OPTION_TREE},
	{"callers", required_argument, NULL, OPTION_CALLERS},
	{"limit", required_argument, NULL, OPTION_LIMIT},
	{"diff", required_argument, NULL, OPTION_DIFF},
	{"help", no_argument, NULL, 'h'},
};

typedef ARRAY(char *) path_list;

struct request {
	const struct replay_command *command;
	struct output_options output;
	path_list inputs;
	path_list baselines;
	struct profile *baseline;
	bool wants_help;
};

static void request_deinit(struct request *request)
{
	array_deinit(&request->inputs);
	array_deinit(&request->baselines);
	profile_destroy(request->baseline);
}

static bool set_option(struct request *request, int option, char *value, struct error *error)
{
	struct report_options *report = &request->output.report;
	int64_t limit = 0;
	switch (option) {
	case 'h':
		request->wants_help = true;
		return true;
	case OPTION_TREE:
		report->tree = true;
		return true;
	case OPTION_CALLERS:
		report->callers = value;
		return *value ||
		       error_set(error, "--callers takes a function's name, or a part of it");
	case OPTION_LIMIT:
		if (!parse_count(value, &limit) || !limit)
			return error_set(error,
					 "--limit takes a number of rows, 1 or more, not '%s'",
					 value);
		report->limit = (size_t)limit;
		return true;
	case OPTION_DIFF:
		array_push(&request->baselines, value);
		return true;
	default:
		return output_options_set(&request->output, option, value, error);
	}
}

static bool parse_options(struct request *request, int argc, char **argv, struct error *error)
{
	AUTO_ARRAY option_list options = {0};
	for (size_t i = 0; i < COUNT_OF(own_options); i++)
		array_push(&options, own_options[i]);
	output_options_append(&options);

	const char *name = request->command->name;
	for (int option; (option = getopt_long(argc, argv, ":h" OUTPUT_SHORT_OPTIONS, options.items,
					       NULL)) != -1;) {
		if (option == ':')
			return error_set(error, "%s needs a value; see sprof %s --help",
					 argv[optind - 1], name);
		if (option == '?' && optopt > 0 && optopt < OPTION_TREE)
			return error_set(error, "unknown option -%c; see sprof %s --help", optopt,
					 name);
		if (option == '?')
			return error_set(error, "unknown option %s; see sprof %s --help",
					 argv[optind - 1], name);
		if (!set_option(request, option, optarg, error))
			return false;
	}
	for (int i = optind; i < argc; i++)
		array_push(&request->inputs, argv[i]);
	if (!request->inputs.count)
		array_push(&request->inputs, "-");
	return true;
}

static size_t count_standard_input(const path_list *paths)
{
	size_t count = 0;
	array_for_each (path, paths)
		count += strcmp(*path, "-") == 0;
	return count;
}

static bool includes_file(const path_list *paths, const char *wanted)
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

static bool check_files(const struct request *request, struct error *error)
{
	const char *output = request->output.path;
	size_t readers =
		count_standard_input(&request->inputs) + count_standard_input(&request->baselines);
	if (readers > 1)
		return error_set(error, "standard input can be read only once; name a file");
	if (readers && isatty(STDIN_FILENO))
		return error_set(
			error,
			"nothing to read; name a file that sprof --jsonl wrote, or pipe one in");
	if (output &&
	    (includes_file(&request->inputs, output) || includes_file(&request->baselines, output)))
		return error_set(error, "%s is being read, and would be lost; give -o another name",
				 output);
	return true;
}

static bool check_request(struct request *request, struct error *error)
{
	struct output_options *output = &request->output;
	const struct report_options *report = &output->report;
	if (request->command->needs_format && !output_options_names_format(output))
		return error_set(error,
				 "no format to convert to; give -f, or -o with an extension that "
				 "sprof %s --help lists",
				 request->command->name);
	if (!output_options_resolve(output, error))
		return false;
	if (report->tree + (report->callers != NULL) + (request->baselines.count > 0) > 1)
		return error_set(error,
				 "--tree, --callers and --diff are separate reports; choose one");
	if ((report->tree || report->callers || report->limit) && !output_options_is_text(output))
		return error_set(error,
				 "--tree, --callers and --limit are for the text format, not %s",
				 output->format->name);
	if (request->baselines.count && !output->format->compares)
		return error_set(error, "--diff is for the text and html formats, not %s",
				 output->format->name);
	return check_files(request, error);
}

static void say_warning(void *context, const char *message)
{
	(void)context;
	say("%s", message);
}

static bool read_into(struct sink *sink, const path_list *paths, struct error *error)
{
	return read_streams(paths->items, paths->count, sink,
			    (struct warnings){.warn = say_warning}, error) &&
	       sink_finish(sink, error);
}

static bool read_baseline(struct request *request, struct error *error)
{
	struct output_options *output = &request->output;
	output->baseline = request->baseline =
		profile_create(&output->view, output_options_keep(output));
	if (!read_into(profile_sink(request->baseline), &request->baselines, error))
		return false;
	if (output->baseline->runs_without_stacks && !output->format->without_stacks)
		return error_set(error,
				 "cannot write %s: the baseline holds no stacks; sprof report "
				 "--diff compares its totals",
				 output->format->name);
	if (!profile_total(output->baseline))
		say("the baseline is empty%s",
		    view_filters(&output->view) ? ": nothing in it matches these filters" : "");
	return true;
}

static void ignore_once(int number)
{
	(void)number;
}

/* Ctrl-C reaches the whole pipeline. Ignoring it once lets the recorder's stream end properly. */
static void ignore_first_interrupt(const struct request *request)
{
	struct stat input;
	struct sigaction old,
		once = {.sa_handler = ignore_once, .sa_flags = SA_RESETHAND | SA_RESTART};
	if (count_standard_input(&request->inputs) && fstat(STDIN_FILENO, &input) == 0 &&
	    S_ISFIFO(input.st_mode) && sigaction(SIGINT, NULL, &old) == 0 &&
	    old.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
}

static bool replay(struct request *request, struct error *error)
{
	if (request->baselines.count && !read_baseline(request, error))
		return false;
	struct sink *sink = output_sink_open(&request->output, 0, error);
	bool done = sink && read_into(sink, &request->inputs, error);
	sink_destroy(sink);
	return done;
}

int replay_main(const struct replay_command *command, int argc, char **argv)
{
	AUTO(request_deinit) struct request request = {command, .output = OUTPUT_OPTIONS_INIT};
	struct error error = {0};
	if (!parse_options(&request, argc, argv, &error))
		return usage_error("%s", error.message);
	if (request.wants_help) {
		printf("%s\n%s", command->help, output_options_help);
		return EXIT_SUCCESS;
	}
	if (!check_request(&request, &error))
		return usage_error("%s", error.message);

	/* A reader such as head may close the pipe early, which is no error. */
	signal(SIGPIPE, SIG_IGN);
	ignore_first_interrupt(&request);
	json_scratch_install();
	if (replay(&request, &error) || error.number == EPIPE)
		return EXIT_SUCCESS;
	say("%s", error.message);
	return EXIT_FAILURE;
}
