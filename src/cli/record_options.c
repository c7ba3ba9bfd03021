#include "cli/record_options.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/baseline.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/message.h"
#include "cli/quantity.h"
#include "target/kernel_stacks.h"

#include <limits.h>
#include <string.h>

enum {
	OPTION_WINDOW = 256,
	OPTION_NAME,
	OPTION_CGROUP,
	OPTION_ALL,
	OPTION_CORE,
	OPTION_EXE,
	OPTION_SYSROOT,
	OPTION_RAW,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_FRAMES,
	OPTION_KERNEL,
	OPTION_PTRACE,
	OPTION_NONBLOCKING,
	OPTION_MEMORY,
	OPTION_TASKS,
	OPTION_LOCALS,
	OPTION_HEAP_INTERVAL,
	OPTION_ROTATE,
	OPTION_LABEL,
	OPTION_DEBUGINFOD,
};

enum { DEFAULT_HEAP_INTERVAL = 512 * 1024 };

/* Ten years: small enough for nanoseconds not to overflow. */
#define LONGEST_USEC (USEC_PER_SEC * 3600 * 24 * 3650)

enum option_use { IN_RECORDINGS = 1, IN_DUMPS = 2, IN_BOTH = IN_RECORDINGS | IN_DUMPS };

static const struct recording_option {
	struct option option;
	enum option_use use;
	const char *help;
} table[] = {
	{{"pid", required_argument, NULL, 'p'},
	 IN_BOTH,
	 "-p, --pid PID[,PID]    a process, or any of its threads; may be repeated"},
	{{"name", required_argument, NULL, OPTION_NAME},
	 IN_BOTH,
	 "    --name PATTERN     processes whose name matches, as for pgrep; later ones too"},
	{{"cgroup", required_argument, NULL, OPTION_CGROUP},
	 IN_BOTH,
	 "    --cgroup PATH      the processes in this cgroup and below it; later ones too"},
	{{"all", no_argument, NULL, OPTION_ALL},
	 IN_BOTH,
	 "    --all              every process that may be read"},
	{{"core", required_argument, NULL, OPTION_CORE},
	 IN_DUMPS,
	 "    --core FILE        read a core file instead of a process"},
	{{"exe", required_argument, NULL, OPTION_EXE},
	 IN_DUMPS,
	 "    --exe FILE         the core's program, if it is no longer at its path"},
	{{"sysroot", required_argument, NULL, OPTION_SYSROOT},
	 IN_DUMPS,
	 "    --sysroot DIR      look for the core's program and libraries under DIR first"},
	{{"mode", required_argument, NULL, 'm'},
	 IN_RECORDINGS,
	 "-m, --mode MODE        wall (default: running and waiting), cpu, gil or heap"},
	{{"interval", required_argument, NULL, 'i'},
	 IN_RECORDINGS,
	 "-i, --interval TIME    between samples, or a rate such as 100Hz (default 1000, in us)"},
	{{"duration", required_argument, NULL, 'd'},
	 IN_RECORDINGS,
	 "-d, --duration TIME    stop after this long; a bare number is seconds"},
	{{"window", required_argument, NULL, OPTION_WINDOW},
	 IN_RECORDINGS,
	 "    --window TIME      how often the stream is flushed (default 1 s)"},
	{{"raw", no_argument, NULL, OPTION_RAW},
	 IN_RECORDINGS,
	 "    --raw              also keep every sample with its time"},
	{{"children", no_argument, NULL, OPTION_CHILDREN},
	 IN_BOTH,
	 "    --children         follow descendants (default for a command)"},
	{{"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
	 IN_BOTH,
	 "    --no-children      do not (default otherwise)"},
	{{"frames", required_argument, NULL, OPTION_FRAMES},
	 IN_BOTH,
	 "    --frames KIND      auto (default: each language's own), mixed, native or python"},
	{{"kernel", no_argument, NULL, OPTION_KERNEL},
	 IN_BOTH,
	 "    --kernel           also show the kernel's frames; needs root"},
	{{"ptrace", required_argument, NULL, OPTION_PTRACE},
	 IN_BOTH,
	 "    --ptrace WHEN      stop threads: auto (default: as a last resort), always or never"},
	{{"nonblocking", no_argument, NULL, OPTION_NONBLOCKING},
	 IN_BOTH,
	 "    --nonblocking      neither stop a thread nor hold it off its CPU"},
	{{"memory", no_argument, NULL, OPTION_MEMORY},
	 IN_RECORDINGS,
	 "    --memory           also track resident memory and the stacks that grow it"},
	{{"tasks", no_argument, NULL, OPTION_TASKS},
	 IN_BOTH,
	 "    --tasks            also sample asyncio tasks and goroutines; a dump always does"},
	{{"locals", no_argument, NULL, OPTION_LOCALS},
	 IN_DUMPS,
	 "    --locals           show the variables of Python frames, which may hold secrets"},
	{{"heap-interval", required_argument, NULL, OPTION_HEAP_INTERVAL},
	 IN_RECORDINGS,
	 "    --heap-interval N  mean bytes between heap samples; suffix k, m, g (default 512k)"},
	{{"rotate", required_argument, NULL, OPTION_ROTATE},
	 IN_RECORDINGS,
	 "    --rotate TIME      start a new run this often; -o is then a strftime pattern"},
	{{"label", required_argument, NULL, OPTION_LABEL},
	 IN_BOTH,
	 "    --label KEY=VALUE  tag the profile; may be repeated"},
	{{"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
	 IN_BOTH,
	 "    --debuginfod       fetch missing debug files from $DEBUGINFOD_URLS"},
	{{"help", optional_argument, NULL, 'h'},
	 IN_BOTH,
	 "-h, --help             show the usual options, or with =all each of them"},
	{{"version", no_argument, NULL, 'V'}, IN_BOTH, "-V, --version          show the version"},
};

static const char *const frame_words[] = {"auto", "mixed", "native", "python", NULL};
static const char *const ptrace_words[] = {"auto", "always", "never", NULL};

/* What the settings cannot show: whether a default was overridden. */
struct parser {
	struct record_options *options;
	const struct record_command *command;
	bool children_given;
	bool frames_given;
	bool heap_interval_given;
	struct error error;
};

static bool applies(const struct recording_option *row, const struct record_command *command)
{
	return row->use & (command->snapshot ? IN_DUMPS : IN_RECORDINGS);
}

static int print_help(const struct record_command *command, const struct option *all,
		      const char *extent)
{
	if (extent && strcasecmp(extent, "all") != 0)
		return usage_error("unknown --help '%s'; give --help or --help=all", extent);
	puts(command->usage);
	if (!extent && !command->snapshot) {
		help_print_brief(command->name, all);
		return EXIT_SUCCESS;
	}
	puts("Sampling:");
	for (const struct recording_option *row = table; row < table + COUNT_OF(table); row++)
		if (applies(row, command))
			printf("  %s\n", row->help);
	putchar('\n');
	if (command->snapshot)
		puts("Output:\n"
		     "      --jsonl            write a stream instead of text\n"
		     "  -o, --output FILE      write the stream or an export there\n"
		     "The view options of " PROGRAM_NAME
		     " report, such as --mine and --thread, apply too.");
	else
		output_options_print_help();
	return EXIT_SUCCESS;
}

static bool set_time(struct parser *parser, const char *name, const char *value,
		     int64_t bare_unit_usec, int64_t least_usec, int64_t *usec)
{
	bool parsed = parse_time(value, bare_unit_usec, usec) ||
		      (bare_unit_usec == 1 && parse_frequency(value, usec));
	if (parsed && *usec >= least_usec && *usec <= LONGEST_USEC)
		return true;
	return error_set(&parser->error,
			 "--%s '%s' is not a usable time; give %s or more, such as %s, 500ms or 2s",
			 name, value, least_usec > 1 ? "1ms" : "1us",
			 bare_unit_usec == 1 ? "1000 (microseconds)" : "10 (seconds)");
}

/* pidof separates ids with spaces, and pgrep with newlines. */
static bool add_pids(struct parser *parser, const char *value)
{
	static const char separators[] = ", \n";
	const char *next = value;
	do {
		char *end;
		long pid = strtol(next, &end, 10);
		if ((*end && !strchr(separators, *end)) || pid <= 0 || pid > INT_MAX)
			return error_set(&parser->error,
					 "--pid '%s' is not a process id; give numbers with commas "
					 "between them, or use --name",
					 value);
		array_push(&parser->options->settings.selection.pids, (pid_t)pid);
		next = end + strspn(end, separators);
	} while (*next);
	return true;
}

static bool add_label(struct parser *parser, const char *value)
{
	struct record_settings *settings = &parser->options->settings;
	size_t length = strcspn(value, "=");
	if (length == 0 || !value[length])
		return error_set(&parser->error,
				 "--label '%s' is not KEY=VALUE; write it like service=api", value);
	AUTO_FREE char *key = xstrndup(value, length);
	array_for_each (label, &settings->labels)
		if (strcmp(label->key, key) == 0)
			return error_set(&parser->error, "--label %s is given twice; keep one",
					 key);
	array_push(&settings->labels, (struct label){TAKE(key), xstrdup(value + length + 1)});
	return true;
}

static bool set_path(struct parser *parser, const char *name, char *value, char **path)
{
	if (*path)
		return error_set(&parser->error, "--%s is given twice; keep one", name);
	*path = value;
	return *value || error_set(&parser->error, "--%s is empty; give a path", name);
}

static bool set_option(struct parser *parser, int option, char *value)
{
	struct record_settings *settings = &parser->options->settings;
	struct error *error = &parser->error;
	int index;
	switch (option) {
	case 'p':
		return add_pids(parser, value);
	case OPTION_NAME:
		return selection_add_name(&settings->selection, value, error);
	case OPTION_CGROUP:
		array_push(&settings->selection.cgroup_paths, value);
		return true;
	case OPTION_ALL:
		return settings->selection.all = true;
	case OPTION_CORE:
		return set_path(parser, "core", value, &parser->options->core.path);
	case OPTION_EXE:
		return set_path(parser, "exe", value, &parser->options->core.program);
	case OPTION_SYSROOT:
		return set_path(parser, "sysroot", value, &parser->options->core.sysroot);
	case 'm':
		index = word_index_in_any_case(mode_words, value);
		settings->mode = (enum mode)index;
		return index >= 0 ||
		       error_set(error, "unknown mode '%s'; choose wall, cpu, gil or heap", value);
	case 'i':
		return set_time(parser, "interval", value, 1, 1, &settings->interval_usec);
	case 'd':
		return set_time(parser, "duration", value, USEC_PER_SEC, 1,
				&settings->duration_usec);
	case OPTION_WINDOW:
		return set_time(parser, "window", value, USEC_PER_SEC, USEC_PER_MSEC,
				&settings->window_usec);
	case OPTION_ROTATE:
		return set_time(parser, "rotate", value, USEC_PER_SEC, USEC_PER_MSEC,
				&settings->rotate_usec);
	case OPTION_RAW:
		return settings->raw = true;
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		settings->children = option == OPTION_CHILDREN;
		return parser->children_given = true;
	case OPTION_FRAMES:
		index = word_index_in_any_case(frame_words, value);
		settings->frames = (enum frame_kind)index;
		parser->frames_given = true;
		return index >= 0 ||
		       error_set(
			       error,
			       "unknown kind of frames '%s'; choose auto, mixed, native or python",
			       value);
	case OPTION_PTRACE:
		index = word_index_in_any_case(ptrace_words, value);
		settings->ptrace = (enum ptrace_use)index;
		return index >= 0 ||
		       error_set(error, "unknown --ptrace '%s'; choose auto, always or never",
				 value);
	case OPTION_KERNEL:
		return settings->kernel = true;
	case OPTION_NONBLOCKING:
		return settings->nonblocking = true;
	case OPTION_MEMORY:
		return settings->memory = true;
	case OPTION_TASKS:
		return settings->tasks = true;
	case OPTION_LOCALS:
		return settings->locals = true;
	case OPTION_HEAP_INTERVAL:
		parser->heap_interval_given = true;
		return (parse_bytes(value, &settings->heap_interval_bytes) &&
			settings->heap_interval_bytes > 0) ||
		       error_set(
			       error,
			       "--heap-interval '%s' is not a size; give one like 4096, 64k or 2m",
			       value);
	case OPTION_LABEL:
		return add_label(parser, value);
	case OPTION_DEBUGINFOD:
		return settings->debuginfod = true;
	default:
		parser->options->output_given = true;
		return output_options_set(&parser->options->output, option, value, error);
	}
}

static bool check_core(struct parser *parser, const char *word, bool attaches)
{
	const struct record_options *options = parser->options;
	const struct record_settings *settings = &options->settings;
	struct error *error = &parser->error;
	if (!options->core.path)
		return error_set(error, "--%s says where a core's files are; add --core FILE",
				 options->core.program ? "exe" : "sysroot");
	if (word)
		return error_set(error, "unexpected '%s'; a core's program goes after --exe", word);
	const char *live = attaches		? "--pid, --name, --cgroup or --all"
			   : settings->kernel	? "--kernel"
			   : settings->children ? "--children"
			   : settings->ptrace == PTRACE_USE_ALWAYS ? "--ptrace always"
								   : NULL;
	if (live)
		return error_set(
			error, "--core reads a file, and %s is for live processes; keep one", live);
	char *inputs[] = {options->core.path, options->core.program ?: options->core.path};
	path_list paths = {inputs, COUNT_OF(inputs), COUNT_OF(inputs)};
	return !options->output.path || !includes_file(&paths, options->output.path) ||
	       error_set(error, "%s is being read, and would be lost; give -o another name",
			 options->output.path);
}

static bool check_target(struct parser *parser, char *const *words, bool separated)
{
	const struct record_command *command = parser->command;
	struct record_settings *settings = &parser->options->settings;
	struct error *error = &parser->error;
	bool has_selectors = selection_has_selectors(&settings->selection);
	bool attaches = has_selectors || settings->selection.pids.count > 0;
	const struct core_options *core = &parser->options->core;
	if (core->path || core->program || core->sysroot)
		return check_core(parser, *words, attaches);
	if (command->snapshot && (*words || !attaches))
		return error_set(error, "name the process: %s --pid PID, or --core FILE",
				 command->name);
	if (*words && attaches)
		return error_set(error, "both %s and a command ('%s') were given; keep one",
				 has_selectors ? "--name, --cgroup or --all" : "--pid", *words);
	if (*words && !separated)
		return error_set(
			error,
			"unexpected '%s'; use %s --pid PID, or %s -- COMMAND [ARG...]; see --help",
			*words, command->name, command->name);
	if (!*words && !attaches)
		return error_set(error,
				 "name a target: %s [OPTIONS] --pid PID, or %s [OPTIONS] -- "
				 "COMMAND [ARG...]",
				 command->name, command->name);
	settings->launched = *words != NULL;
	settings->command = settings->launched ? words : NULL;
	if (!parser->children_given)
		settings->children = settings->launched;
	settings->suggests_children = !parser->children_given && attaches && !has_selectors;
	return true;
}

static bool resolve_options(struct parser *parser)
{
	struct record_settings *settings = &parser->options->settings;
	struct output_options *output = &parser->options->output;
	if (parser->heap_interval_given && settings->mode != MODE_HEAP)
		return error_set(&parser->error,
				 "--heap-interval applies to --mode heap; add that");
	if (settings->nonblocking && settings->ptrace == PTRACE_USE_ALWAYS)
		return error_set(&parser->error,
				 "--nonblocking stops no thread and --ptrace always stops all; "
				 "keep one");
	if (settings->kernel && settings->ptrace == PTRACE_USE_ALWAYS)
		return error_set(
			&parser->error,
			"--kernel needs perf events, and --ptrace always uses none; keep one");
	if (settings->kernel && settings->mode == MODE_HEAP)
		return error_set(
			&parser->error,
			"allocations have no kernel frames; leave out --kernel or --mode heap");
	if (settings->locals && settings->frames == FRAMES_NATIVE)
		return error_set(&parser->error, "--locals shows the variables of Python frames, "
						 "and --frames native has none; keep one");
	if (settings->nonblocking)
		settings->ptrace = PTRACE_USE_NEVER;
	settings->memory |= settings->mode == MODE_HEAP;
	parser->options->interpreted_only =
		(settings->frames == FRAMES_RUNTIME || settings->frames == FRAMES_PYTHON) &&
		(parser->frames_given || settings->mode == MODE_GIL);
	if (parser->command->snapshot && output->report_option)
		return error_set(&parser->error,
				 "--%s is for a recording; %s prints each stack once",
				 output->report_option, parser->command->name);
	if (!output_options_resolve(output, &parser->error))
		return false;
	if (output->path && includes_file(&output->report.baselines, output->path))
		return error_set(&parser->error,
				 "%s is the baseline, and would be lost; give -o another name",
				 output->path);
	settings->tasks |= parser->command->snapshot || output->view.metric == METRIC_TASKS;
	if (settings->tasks && settings->mode == MODE_HEAP)
		return error_set(
			&parser->error,
			"--mode heap samples allocations, not time; leave it out to sample tasks");
	settings->raw |= output_options_needs_times(output);
	return output_options_suits(output, settings->mode, settings->memory, &parser->error) &&
	       (!settings->rotate_usec || output_options_suits_rotation(output, &parser->error));
}

static struct option *list_options(const struct record_command *command)
{
	option_list all = {0};
	for (const struct recording_option *row = table; row < table + COUNT_OF(table); row++)
		if (applies(row, command))
			array_push(&all, row->option);
	output_options_append(&all);
	return all.items;
}

int record_options_parse(struct record_options *options, const struct record_command *command,
			 int argc, char **argv)
{
	*options = (struct record_options){
		.settings.snapshot = command->snapshot,
		.settings.interval_usec = USEC_PER_MSEC,
		.settings.window_usec = command->window_usec ?: USEC_PER_SEC,
		.settings.heap_interval_bytes = DEFAULT_HEAP_INTERVAL,
		.output = OUTPUT_OPTIONS_INIT,
	};
	struct parser parser = {.options = options, .command = command};
	AUTO_FREE struct option *all = list_options(command);
	const char *letters = command->snapshot ? "+:p:hV" OUTPUT_SHORT_OPTIONS
						: "+:p:m:i:d:hV" OUTPUT_SHORT_OPTIONS;

	int word = optind;
	for (int option; (option = getopt_long(argc, argv, letters, all, NULL)) != -1;
	     word = optind) {
		if (option == 'h')
			return print_help(command, all, optarg);
		if (option == 'V')
			return puts(PACKAGE_STRING) < 0;
		if (option == ':')
			return usage_error("%s needs a value; see %s --help", argv[word],
					   command->name);
		if (option == '?')
			return usage_error("unknown option '%s'; see %s --help", argv[word],
					   command->name);
		if (!set_option(&parser, option, optarg))
			return usage_error("%s", parser.error.message);
	}
	if (!check_target(&parser, argv + optind, optind > word) || !resolve_options(&parser))
		return usage_error("%s", parser.error.message);
	return OPTIONS_PARSED;
}

void record_options_deinit(struct record_options *options)
{
	array_for_each (label, &options->settings.labels) {
		free(label->key);
		free(label->value);
	}
	array_deinit(&options->settings.labels);
	output_options_deinit(&options->output);
	selection_deinit(&options->settings.selection);
	kernel_symbols_destroy(options->settings.kernel_symbols);
}
