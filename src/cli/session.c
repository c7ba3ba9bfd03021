#include "cli/session.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/baseline.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/prerequisites.h"
#include "cli/rotation.h"
#include "cli/signals.h"
#include "record/heap_channel.h"
#include "target/thread_files.h"

#include <poll.h>
#include <sys/stat.h>

enum { CHILD_POLL_MSEC = 10, ORPHAN_POLL_MSEC = 20, FINISH_POLL_MSEC = 100 };

/* A signal that comes this long after the first ends sprof at once. */
#define FORCE_QUIT_AFTER_NSEC NSEC_PER_SEC

static bool say_notice(struct sink *sink, const struct run *run, const struct notice *notice,
		       struct error *error)
{
	(void)sink, (void)run, (void)error;
	say("%s", notice->message);
	return true;
}

static bool remove_status(struct sink *sink, struct error *error)
{
	(void)sink, (void)error;
	end_status();
	return true;
}

static void free_sink(struct sink *sink)
{
	free(sink);
}

/* Shows notices, and gets the progress line out of the way of the profile. */
static struct sink *console_sink_create(void)
{
	static const struct sink_ops ops = {
		.notice = say_notice,
		.finish = remove_status,
		.destroy = free_sink,
	};
	struct sink *sink = xcalloc(1, sizeof *sink);
	sink->ops = &ops;
	return sink;
}

struct sink *sink_with_console(struct sink *sink)
{
	return sink_tee(console_sink_create(), sink);
}

void session_init(struct session *session, struct record_options *options)
{
	*session = (struct session){
		.standard_fds = {-1, -1, -1},
		.options = options,
		.signal_fd = -1,
	};
}

int session_failure(const struct session *session)
{
	return session->options->settings.launched ? EXIT_SPROF_FAILED : EXIT_FAILURE;
}

/* Also true for -o /dev/stdout, or for the name of the file that it is redirected to. */
static bool is_standard_output(const char *path)
{
	struct stat named, standard;
	return !path || (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
			 named.st_dev == standard.st_dev && named.st_ino == standard.st_ino &&
			 !S_ISCHR(named.st_mode));
}

struct sink *session_open_output(struct session *session)
{
	struct output_options *output = &session->options->output;
	struct error error;
	output->gate_failed = &session->gate_failed;
	if (!read_baseline(output, &error) ||
	    !output_options_suits_mode(output, session->options->settings.mode, &error)) {
		say("%s", error.message);
		return NULL;
	}
	struct sink *sink =
		session->options->settings.rotate_usec
			? rotation_open(output, &error)
			: output_sink_open(output, SINK_LIVE | SINK_PUBLISH_EARLY, &error);
	if (!sink)
		say("%s", error.message);
	if (is_standard_output(output->path)) {
		session->standard_fds[STDOUT_FILENO] = STDERR_FILENO;
		session->watches_reader = true;
	}
	return sink;
}

static int start_target(struct session *session)
{
	struct record_settings *settings = &session->options->settings;
	struct launch_request request = {.inheritance.fd_limit = fd_limit_raise()};
	struct error error;
	session->signal_fd = signals_take_over(settings->launched, &request.inheritance);
	bool ready =
		(session->signal_fd >= 0 || error_set_errno(&error, "cannot watch for signals")) &&
		prerequisites_check_host(session->options, &error) &&
		(settings->launched || prerequisites_check_targets(settings, &error));
	if (!ready) {
		say("%s", error.message);
		return session_failure(session);
	}
	for (size_t fd = 0; fd < COUNT_OF(request.standard_fds); fd++)
		request.standard_fds[fd] = session->standard_fds[fd];
	if (settings->launched)
		return child_start(&session->child, settings, request);
	if (settings->mode == MODE_HEAP)
		settings->heap_channel = heap_channel_create(NULL, settings, &error);
	return 0;
}

static void call_screen(const struct session *session, void (*action)(void *context))
{
	if (action)
		action(session->screen.context);
}

static void suspend(struct session *session, int signal)
{
	if (session->recorder)
		recorder_pause(session->recorder);
	show_status(NULL);
	call_screen(session, session->screen.leave);
	/* The job may have been continued already. A stop signal clears any earlier SIGCONT. */
	if (!signals_discard(SIGCONT))
		signals_raise_default(signal);
	signals_discard(SIGCONT);
	call_screen(session, session->screen.enter);
	if (session->recorder)
		recorder_resume(session->recorder);
}

static void ask_to_end(struct session *session, int signal)
{
	if (!session->asked_to_end_nsec) {
		session->asked_to_end_nsec = now_nsec();
		/* A command has ended already, and the recorder must see that, for its status. */
		if (!session->child.pid)
			recorder_stop(session->recorder, "signal");
	} else if (now_nsec() - session->asked_to_end_nsec > FORCE_QUIT_AFTER_NSEC) {
		recorder_pause(session->recorder);
		call_screen(session, session->screen.leave);
		signals_raise_default(signal);
	}
}

static void take_signals(struct session *session)
{
	struct child *child = &session->child;
	for (int signal; (signal = signals_next(session->signal_fd));) {
		if (signal == SIGWINCH)
			call_screen(session, session->screen.resize);
		else if (signal_stops(signal))
			suspend(session, signal);
		else if (child->pid && !child_has_ended(child))
			child_relay(child, signal);
		else if (session->recorder)
			ask_to_end(session, signal);
	}
	/* The shell watches sprof, and takes the terminal back only if that stops too. */
	int stop_signal = child->pid ? child_stop_signal(child) : 0;
	if (stop_signal && in_foreground())
		suspend(session, stop_signal);
}

static int await_child(struct session *session)
{
	int status = 0;
	while (session->child.pid && !child_collect(&session->child, &status)) {
		poll(&(struct pollfd){.fd = session->signal_fd, .events = POLLIN}, 1,
		     CHILD_POLL_MSEC);
		child_reap_orphans(&session->child);
		take_signals(session);
	}
	return status;
}

static void release(struct session *session)
{
	struct record_settings *settings = &session->options->settings;
	sink_destroy(TAKE(session->sink));
	if (settings->heap_channel)
		heap_channel_destroy(TAKE(settings->heap_channel));
}

/* The main thread cannot do this, as a terminal that takes no output may have blocked it. */
static void terminate_on_stop(void *child)
{
	child_terminate(child);
}

int session_start(struct session *session, struct sink *sink)
{
	if (!sink)
		return session_failure(session);
	struct error error;
	session->sink = sink_with_console(sink);
	int status = start_target(session);
	if (status == 0) {
		struct record_settings *settings = &session->options->settings;
		settings->on_stop = terminate_on_stop;
		settings->on_stop_context = &session->child;
		session->recorder = recorder_start(settings, session->sink, &error);
		if (session->recorder)
			return 0;
		say("%s", error.message);
		status = session_failure(session);
	}
	release(session);
	await_child(session);
	return status;
}

/* SIGCHLD is the sampler's, so nothing announces the end of an orphan. */
static void poll_and_reap(struct child *child, struct pollfd *watched, nfds_t count, int left_msec)
{
	int ready;
	do {
		int step_msec =
			child->adopts_orphans ? MIN(left_msec, ORPHAN_POLL_MSEC) : left_msec;
		ready = poll(watched, count, step_msec);
		child_reap_orphans(child);
		left_msec -= step_msec;
	} while (ready == 0 && left_msec > 0);
}

bool session_wait(struct session *session, int timeout_msec, int fd)
{
	enum { DONE, SIGNALS, READER, GIVEN };
	struct pollfd watched[] = {
		[DONE] = {recorder_done_fd(session->recorder), POLLIN, 0},
		[SIGNALS] = {session->signal_fd, POLLIN, 0},
		[READER] = {session->watches_reader ? STDOUT_FILENO : -1, 0, 0},
		[GIVEN] = {fd, POLLIN, 0},
	};
	poll_and_reap(&session->child, watched, COUNT_OF(watched), timeout_msec);
	take_signals(session);
	if (watched[READER].revents) {
		session->watches_reader = false;
		if (watched[READER].revents & POLLERR)
			recorder_stop(session->recorder, "closed");
	}
	return !watched[DONE].revents;
}

int session_finish(struct session *session)
{
	struct error error;
	recorder_stop(session->recorder, "quit");
	while (session_wait(session, FINISH_POLL_MSEC, -1))
		continue;
	struct recorder_outcome outcome = recorder_finish(TAKE(session->recorder), &error);
	bool reader_left = outcome.output_failed && error.number == EPIPE;
	if (outcome.stopped || reader_left)
		child_terminate(&session->child);
	end_status();
	release(session);

	bool failed = outcome.gave_up || (outcome.output_failed && !reader_left);
	if (outcome.output_failed && !reader_left)
		say("%s", error.message);

	int status = await_child(session);
	if (failed)
		return session_failure(session);
	if (outcome.target_ended && status != EXIT_SUCCESS)
		return status;
	return session->gate_failed ? EXIT_REGRESSION : EXIT_SUCCESS;
}
