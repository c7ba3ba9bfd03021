#include "cli/child_terminal.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/message.h"
#include "export/text/number_format.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

enum {
	CHUNK_SIZE = 16 * 1024,
	/* A command that prints without end must not fill the disk. */
	MOST_HELD_BYTES = 1 << 30,
	/* More than a terminal buffers, so whatever is beyond it was written since. */
	MOST_LEFT_BYTES = 1 << 20,
};

struct capture {
	int terminal; /* borrowed */
	int master;
	int slave;
	int store;
	int stop_fd;
	pthread_t thread;

	pthread_mutex_t lock;
	bool holding;
	bool mid_line;
	_Atomic uint64_t held_bytes;
	uint64_t lost_bytes;
};

static void pass_on(struct capture *capture, const char *bytes, size_t size)
{
	capture->mid_line = bytes[size - 1] != '\n';
	for (ssize_t written; size > 0 && (written = write(capture->terminal, bytes, size)) > 0;) {
		bytes += written;
		size -= (size_t)written;
	}
}

/* After one loss the rest is dropped too, so that what is given back has no hole. */
static void hold(struct capture *capture, const char *bytes, size_t size)
{
	ssize_t written = 0;
	if (!capture->lost_bytes && capture->held_bytes < MOST_HELD_BYTES)
		written = pwrite(capture->store, bytes, size, (off_t)capture->held_bytes);
	size_t kept = written > 0 ? (size_t)written : 0;
	capture->held_bytes += kept;
	capture->lost_bytes += size - kept;
}

/* Returns what read did. */
static ssize_t take_chunk(struct capture *capture)
{
	char chunk[CHUNK_SIZE];
	ssize_t size = read(capture->master, chunk, sizeof chunk);
	if (size > 0) {
		pthread_mutex_lock(&capture->lock);
		(capture->holding ? hold : pass_on)(capture, chunk, (size_t)size);
		pthread_mutex_unlock(&capture->lock);
	}
	return size;
}

static void *drain(void *argument)
{
	struct capture *capture = argument;
	struct pollfd watched[] = {{capture->stop_fd, POLLIN, 0}, {capture->master, POLLIN, 0}};
	pthread_setname_np(pthread_self(), "capture");
	while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents)
		if (take_chunk(capture) < 0 && errno != EAGAIN)
			break;
	return NULL;
}

/* Signals are the session's to take, and it has not blocked them yet. */
static bool start_draining(struct capture *capture)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&capture->thread, NULL, drain, capture);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	return failure == 0;
}

static int open_store(void)
{
	const char *folder = getenv("TMPDIR");
	int fd = open(folder && *folder ? folder : P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	return fd >= 0 ? fd : memfd_create("output", MFD_CLOEXEC);
}

static bool open_pseudoterminal(struct capture *capture)
{
	struct termios modes;
	capture->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
	if (capture->master < 0 || unlockpt(capture->master) != 0)
		return false;
	capture->slave = ioctl(capture->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (capture->slave < 0 || tcgetattr(capture->slave, &modes) != 0)
		return false;
	/* The real terminal adds the carriage returns. */
	modes.c_oflag &= ~(tcflag_t)OPOST;
	capture_resize(capture);
	return tcsetattr(capture->slave, TCSANOW, &modes) == 0;
}

static void destroy(struct capture *capture)
{
	cleanup_close(&capture->master);
	cleanup_close(&capture->slave);
	cleanup_close(&capture->store);
	cleanup_close(&capture->stop_fd);
	free(capture);
}

/* Unlike fstat, this sees through /dev/tty. */
static bool same_terminal(int a, int b)
{
	unsigned first, second;
	return isatty(a) && ioctl(a, TIOCGDEV, &first) == 0 && ioctl(b, TIOCGDEV, &second) == 0 &&
	       first == second;
}

struct capture *capture_open(int terminal, int standard_fds[3], struct error *error)
{
	struct capture *capture = xcalloc(1, sizeof *capture);
	*capture = (struct capture){
		.terminal = terminal,
		.master = -1,
		.slave = -1,
		.store = open_store(),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.holding = true,
	};
	if (capture->store < 0 || capture->stop_fd < 0 || !open_pseudoterminal(capture) ||
	    !start_draining(capture)) {
		error_set(error,
			  "cannot give the command a terminal of its own: %s; start it yourself, "
			  "and use --pid",
			  strerror(errno));
		destroy(capture);
		return NULL;
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (same_terminal(fd, terminal))
			standard_fds[fd] = capture->slave;
	return capture;
}

void capture_hold(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	capture->holding = true;
	pthread_mutex_unlock(&capture->lock);
}

static bool is_interrupted(void)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, SIGINT);
}

/* Returns how much was left when Ctrl-C cut it short. */
static uint64_t give_back(struct capture *capture)
{
	char chunk[CHUNK_SIZE];
	uint64_t given = 0;
	for (ssize_t size; (size = pread(capture->store, chunk, sizeof chunk, (off_t)given)) > 0;) {
		pass_on(capture, chunk, (size_t)size);
		given += (uint64_t)size;
		if (is_interrupted())
			break;
	}
	return capture->held_bytes - given;
}

/* What sprof prints next should start a line. */
static void end_line(struct capture *capture)
{
	if (capture->mid_line)
		pass_on(capture, "\n", 1);
}

void capture_release(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	uint64_t skipped = give_back(capture), lost = capture->lost_bytes;
	end_line(capture);
	if (ftruncate(capture->store, 0) == 0)
		capture->held_bytes = 0;
	capture->lost_bytes = 0;
	capture->holding = false;
	pthread_mutex_unlock(&capture->lock);

	if (skipped)
		say("interrupted: %s of the command's output is not shown", as_bytes(skipped).text);
	if (lost)
		say("there was no room for the last %s of the command's output; redirect it to a "
		    "file",
		    as_bytes(lost).text);
}

/* Once nobody reads the terminal, writes to it fail. cat reads until the last writer is gone. */
static void hand_over(const struct capture *capture)
{
	fcntl(capture->master, F_SETFL, 0);
	AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, capture->master, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, capture->terminal, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	char *const arguments[] = {"cat", NULL}, *const environment[] = {NULL};
	int failure = posix_spawn(&(pid_t){0}, "/bin/cat", &actions, NULL, arguments, environment);
	if (failure)
		say("cannot run cat: %s; what the command left running can no longer print",
		    strerror(failure));
}

void capture_close(struct capture *capture)
{
	eventfd_write(capture->stop_fd, 1);
	pthread_join(capture->thread, NULL);
	cleanup_close(&capture->slave);

	ssize_t size, total = 0;
	while ((size = take_chunk(capture)) > 0 && total < MOST_LEFT_BYTES)
		total += size;
	bool has_writers = size > 0 || errno == EAGAIN;
	capture_release(capture);
	if (has_writers)
		hand_over(capture);
	destroy(capture);
}

uint64_t capture_held_bytes(const struct capture *capture)
{
	return capture->held_bytes;
}

void capture_resize(const struct capture *capture)
{
	struct winsize size;
	if (ioctl(capture->terminal, TIOCGWINSZ, &size) == 0)
		ioctl(capture->master, TIOCSWINSZ, &size);
}
