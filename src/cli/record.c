#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/session.h"
#include "cli/signals.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

enum { PROGRESS_MSEC = 250 };

static const struct record_command command = {
	.name = PROGRAM_NAME,
	/* clang-format off */
	.usage =
	"usage: " PROGRAM_NAME " [OPTIONS] --pid PID      where does a process spend its time?\n"
	"       " PROGRAM_NAME " [OPTIONS] -- COMMAND     the same for a command that it starts\n"
	"       " PROGRAM_NAME " top --pid PID            the same, live\n"
	"       " PROGRAM_NAME " dump --pid PID           why is it stuck? each stack, once\n"
	"       " PROGRAM_NAME " report FILE...           summarise a recording\n"
	"       " PROGRAM_NAME " convert -o OUT FILE...   write it in another format\n",
	/* clang-format on */
};

static void show_progress(const struct session *session)
{
	struct recorder_progress progress = recorder_progress(session->recorder);
	char line[128], samples[48] = "";
	if (session->options->settings.mode != MODE_HEAP)
		snprintf(samples, sizeof samples, ", %" PRIu64 " samples", progress.samples);
	snprintf(line, sizeof line, "sprof: %.1f s, %" PRIu64 " thread%s%s; Ctrl-C ends it",
		 (double)progress.elapsed_usec / USEC_PER_SEC, progress.threads,
		 progress.threads == 1 ? "" : "s", samples);

	/* A line that wraps cannot be overwritten. */
	struct winsize size;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		line[MIN((size_t)size.ws_col, sizeof line) - 1] = '\0';
	show_status(line);
}

/* A stream on standard output shows its own progress, and may end up on the same terminal. */
static bool wants_progress(const struct record_options *options)
{
	const char *terminal = getenv("TERM");
	bool quiet_output = options->output.path || (output_options_is_text(&options->output) &&
						     !options->settings.rotate_usec);
	return quiet_output && isatty(STDERR_FILENO) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

/* A summary on standard output has said it. Like a shell, this passes over Ctrl-C and a closed
 * pipe. */
static void say_fatal_signal(const struct session *session)
{
	const struct output_options *output = &session->options->output;
	int signal = session->child.fatal_signal;
	if (signal && signal != SIGINT && signal != SIGPIPE && !session->child.was_terminated &&
	    (output->path || !output_options_is_text(output)))
		say("%s died of signal %d (%s)", session->options->settings.command[0], signal,
		    strsignal(signal));
}

int record_main(int argc, char **argv)
{
	AUTO(record_options_deinit) struct record_options options;
	int status = record_options_parse(&options, &command, argc, argv);
	if (status != OPTIONS_PARSED)
		return status;

	struct session session;
	session_init(&session, &options);
	status = session_start(&session, session_open_output(&session));
	if (status != 0)
		return status;

	bool shows_progress = wants_progress(&options);
	while (session_wait(&session, PROGRESS_MSEC, -1))
		if (shows_progress && !in_background())
			show_progress(&session);
	status = session_finish(&session);
	say_fatal_signal(&session);
	return status;
}
