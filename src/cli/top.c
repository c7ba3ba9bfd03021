/* sprof top: its options, and a session from start to exit status. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/viewer.h"
#include "top/keys.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define WINDOW_USEC (250 * USEC_PER_MSEC)
/* With no file to write, a new run now and then lets the recorder drop its tables. */
#define UNRECORDED_RUN_USEC (60 * USEC_PER_SEC)

/* clang-format off */
static const char usage[] =
	"usage: " PROGRAM_NAME " top [OPTIONS] --pid PID      or --name, --cgroup, --all\n"
	"       " PROGRAM_NAME " top [OPTIONS] -- COMMAND [ARG...]\n"
	"Shows the hottest functions and threads of the last 5 seconds, live.\n"
	"With --metric tasks it starts with asyncio tasks and goroutines instead.\n"
	"With -o FILE it records at the same time; --window is then 250ms by default.\n"
	"What a command prints is held back, and appears on exit.\n"
	"\n"
	"Keys:\n";
/* clang-format on */

static bool is_terminal(const char *path)
{
	struct stat file;
	if (stat(path, &file) != 0 || !S_ISCHR(file.st_mode))
		return false;
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	return isatty(fd);
}

/* An option that does nothing on the screen, or NULL. */
static const char *option_for_files(const struct record_options *options)
{
	const struct output_options *output = &options->output;
	if (!output_options_is_text(output))
		return "a format";
	if (output->report_option)
		return "an option of the reports";
	if (view_has_range(&output->view))
		return "a range of time";
	if (output->view.metric != METRIC_DEFAULT && output->view.metric != METRIC_TASKS)
		return "--metric";
	if (options->settings.rotate_usec)
		return "--rotate";
	if (options->settings.labels.count > 0)
		return "--label";
	return options->settings.raw ? "--raw" : NULL;
}

static int check_output(const struct record_options *options)
{
	const char *path = options->output.path;
	if (path && is_terminal(path))
		return usage_error("%s is a terminal; give -o the name of a file", path);
	if (!path && option_for_files(options))
		return usage_error("in sprof top, %s applies only to a recording; add -o FILE",
				   option_for_files(options));
	return 0;
}

/* A redirected standard output is meant for the command, so top then draws on standard error. */
static int find_terminal(bool launches)
{
	if (isatty(STDOUT_FILENO))
		return STDOUT_FILENO;
	return launches && isatty(STDERR_FILENO) ? STDERR_FILENO : -1;
}

static int start(struct session *session, struct sink *screen_sink)
{
	if (!session->options->output.path) {
		session->options->settings.rotate_usec = UNRECORDED_RUN_USEC;
		return session_start(session, screen_sink);
	}
	struct sink *file_sink = session_open_output(session);
	return session_start(session, file_sink ? sink_tee(screen_sink, file_sink) : NULL);
}

static void say_ending(const struct record_settings *settings, struct run_ending ending)
{
	if (!ending.reason || strcmp(ending.reason, "exited") != 0)
		return;
	if (ending.signal)
		say("%s was ended by signal %d (%s)", settings->command[0], ending.signal,
		    strsignal(ending.signal));
	else if (ending.exit_code != NO_EXIT_CODE)
		say("%s exited with status %d", settings->command[0], ending.exit_code);
	else if (settings->selection.pids.count == 1)
		say("process %d has ended", selection_single_pid(&settings->selection));
	else
		say("all %zu processes have ended", settings->selection.pids.count);
}

static int watch(struct session *session, int terminal)
{
	struct error error;
	AUTO(viewer_deinit) struct viewer viewer;
	if (!viewer_init(&viewer, session, terminal, &error)) {
		say("%s", error.message);
		return session_failure(session);
	}
	int status = start(session, viewer_sink(&viewer));
	if (status != 0)
		return status;

	bool ended = viewer_run(&viewer);
	status = session_finish(session);
	if (ended) {
		viewer_print_final_list(&viewer);
		say_ending(&session->options->settings, recent_ending(viewer.recent));
	}
	return status;
}

int top_main(int argc, char **argv)
{
	AUTO_FREE char *help = xasprintf("%s%s", usage, keys_help);
	struct record_command command = {
		.name = PROGRAM_NAME " top", .usage = help, .window_usec = WINDOW_USEC};
	AUTO(record_options_deinit) struct record_options options;
	int status = record_options_parse(&options, &command, argc, argv);
	if (status != OPTIONS_PARSED)
		return status;
	status = check_output(&options);
	if (status != 0)
		return status;

	struct session session;
	session_init(&session, &options);
	int terminal = find_terminal(options.settings.launched);
	if (terminal >= 0)
		return watch(&session, terminal);
	say("top needs a terminal, and standard output is not one; leave out 'top' for a summary, "
	    "or use ssh -t or docker exec -it");
	return session_failure(&session);
}
