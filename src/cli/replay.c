#include "cli/replay.h"

#include "base/cleanup.h"
#include "cli/baseline.h"
#include "cli/commands.h"
#include "cli/json_scratch.h"
#include "cli/message.h"
#include "cli/output_sink.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

struct request {
	const struct replay_command *command;
	struct output_options output;
	path_list inputs;
	bool wants_help;
	bool gate_failed;
};

static void request_deinit(struct request *request)
{
	array_deinit(&request->inputs);
	output_options_deinit(&request->output);
}

static bool parse_options(struct request *request, int argc, char **argv, struct error *error)
{
	AUTO_ARRAY option_list options = {0};
	array_push(&options, (struct option){"help", optional_argument, NULL, 'h'});
	output_options_append(&options);

	const char *name = request->command->name;
	for (int option; (option = getopt_long(argc, argv, ":h" OUTPUT_SHORT_OPTIONS, options.items,
					       NULL)) != -1;) {
		if (option == ':')
			return error_set(error, "%s needs a value; see " PROGRAM_NAME " %s --help",
					 argv[optind - 1], name);
		if (option == '?' && optopt > 0 && optopt <= UCHAR_MAX)
			return error_set(error,
					 "unknown option -%c; see " PROGRAM_NAME " %s --help",
					 optopt, name);
		if (option == '?')
			return error_set(error, "unknown option %s; see " PROGRAM_NAME " %s --help",
					 argv[optind - 1], name);
		if (option == 'h')
			request->wants_help = true;
		else if (!output_options_set(&request->output, option, optarg, error))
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

static bool check_files(const struct request *request, struct error *error)
{
	const char *output = request->output.path;
	const path_list *baselines = &request->output.report.baselines;
	size_t readers = count_standard_input(&request->inputs) + count_standard_input(baselines);
	if (readers > 1)
		return error_set(error, "standard input can be read only once; name a file");
	if (readers && isatty(STDIN_FILENO))
		return error_set(
			error,
			"nothing to read; name a file that sprof --jsonl wrote, or pipe one in");
	if (output && (includes_file(&request->inputs, output) || includes_file(baselines, output)))
		return error_set(error, "%s is being read, and would be lost; give -o another name",
				 output);
	return true;
}

static bool check_request(struct request *request, struct error *error)
{
	struct output_options *output = &request->output;
	if (request->command->needs_format && !output_options_names_format(output))
		return error_set(error,
				 "no format to convert to; give -f, or -o with an extension "
				 "that " PROGRAM_NAME " %s --help lists",
				 request->command->name);
	return output_options_resolve(output, error) && check_files(request, error);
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
	if (!read_baseline(&request->output, error))
		return false;
	request->output.gate_failed = &request->gate_failed;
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
		puts(command->help);
		output_options_print_help();
		return EXIT_SUCCESS;
	}
	if (!check_request(&request, &error))
		return usage_error("%s", error.message);

	/* A reader such as head may close the pipe early, which is no error. */
	signal(SIGPIPE, SIG_IGN);
	ignore_first_interrupt(&request);
	json_scratch_install();
	if (replay(&request, &error) || error.number == EPIPE)
		return request.gate_failed ? EXIT_REGRESSION : EXIT_SUCCESS;
	say("%s", error.message);
	return EXIT_FAILURE;
}
