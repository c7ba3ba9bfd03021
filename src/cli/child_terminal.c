#include "cli/child_terminal.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/message.h"
#include "export/text/number_format.h"
#include "target/cat.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <termios.h>

enum {
	CHUNK_SIZE = 16 * 1024,
	/* A command that prints without end must not fill the disk. */
	MOST_HELD_BYTES = 1 << 30,
	/* More than a terminal buffers: output beyond this was written after the command ended. */
	MOST_LEFT_BYTES = 1 << 20,
};

struct child_terminal {
	int terminal; /* borrowed */
	int master;
	int slave;
	int store;
	int stop_fd;
	pthread_t thread;

	pthread_mutex_t lock;
	bool holds_output;
	bool mid_line;
	_Atomic uint64_t held_bytes;
	uint64_t lost_bytes;
};

static void pass_on(struct child_terminal *pty, const char *bytes, size_t size)
{
	pty->mid_line = bytes[size - 1] != '\n';
	for (ssize_t written; size > 0 && (written = write(pty->terminal, bytes, size)) > 0;) {
		bytes += written;
		size -= (size_t)written;
	}
}

/* After one loss the rest is dropped too, so that the held output has no gap. */
static void hold(struct child_terminal *pty, const char *bytes, size_t size)
{
	ssize_t written = 0;
	if (!pty->lost_bytes && pty->held_bytes < MOST_HELD_BYTES)
		written = pwrite(pty->store, bytes, size, (off_t)pty->held_bytes);
	size_t kept = written > 0 ? (size_t)written : 0;
	pty->held_bytes += kept;
	pty->lost_bytes += size - kept;
}

/* Returns what read did. */
static ssize_t take_chunk(struct child_terminal *pty)
{
	char chunk[CHUNK_SIZE];
	ssize_t size = read(pty->master, chunk, sizeof chunk);
	if (size > 0) {
		pthread_mutex_lock(&pty->lock);
		(pty->holds_output ? hold : pass_on)(pty, chunk, (size_t)size);
		pthread_mutex_unlock(&pty->lock);
	}
	return size;
}

static void *drain(void *argument)
{
	struct child_terminal *pty = argument;
	struct pollfd watched[] = {{pty->stop_fd, POLLIN, 0}, {pty->master, POLLIN, 0}};
	pthread_setname_np(pthread_self(), "child-output");
	while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents)
		if (take_chunk(pty) < 0 && errno != EAGAIN)
			break;
	return NULL;
}

/* The thread must block all signals: the session reads them, and has not blocked them yet. */
static bool start_draining(struct child_terminal *pty)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&pty->thread, NULL, drain, pty);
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

static bool open_socket_instead(struct child_terminal *pty)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	pty->master = ends[0];
	pty->slave = ends[1];
	say("there is no /dev/ptmx, so the command has no terminal, and may buffer its output");
	return fcntl(pty->master, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pseudoterminal(struct child_terminal *pty)
{
	struct termios modes;
	pty->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
	if (pty->master < 0 && errno == ENOENT)
		return open_socket_instead(pty);
	if (pty->master < 0 || unlockpt(pty->master) != 0)
		return false;
	pty->slave = ioctl(pty->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (pty->slave < 0 || tcgetattr(pty->slave, &modes) != 0)
		return false;
	/* The real terminal adds the carriage returns. */
	modes.c_oflag &= ~(tcflag_t)OPOST;
	child_terminal_resize(pty);
	return tcsetattr(pty->slave, TCSANOW, &modes) == 0;
}

static void destroy(struct child_terminal *pty)
{
	cleanup_close(&pty->master);
	cleanup_close(&pty->slave);
	cleanup_close(&pty->store);
	cleanup_close(&pty->stop_fd);
	free(pty);
}

/* Unlike fstat, TIOCGDEV gives the real device behind /dev/tty. */
static bool same_terminal(int a, int b)
{
	unsigned first, second;
	return isatty(a) && ioctl(a, TIOCGDEV, &first) == 0 && ioctl(b, TIOCGDEV, &second) == 0 &&
	       first == second;
}

struct child_terminal *child_terminal_open(int terminal, int standard_fds[3], struct error *error)
{
	struct child_terminal *pty = xcalloc(1, sizeof *pty);
	*pty = (struct child_terminal){
		.terminal = terminal,
		.master = -1,
		.slave = -1,
		.store = open_store(),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.holds_output = true,
	};
	if (pty->store < 0 || pty->stop_fd < 0 || !open_pseudoterminal(pty) ||
	    !start_draining(pty)) {
		error_set(error,
			  "cannot give the command a terminal of its own: %s; start it yourself, "
			  "and use --pid",
			  strerror(errno));
		destroy(pty);
		return NULL;
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (same_terminal(fd, terminal))
			standard_fds[fd] = pty->slave;
	return pty;
}

void child_terminal_hold(struct child_terminal *pty)
{
	pthread_mutex_lock(&pty->lock);
	pty->holds_output = true;
	pthread_mutex_unlock(&pty->lock);
}

static bool is_interrupted(void)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, SIGINT);
}

/* Returns how much was left when Ctrl-C cut it short. */
static uint64_t write_held(struct child_terminal *pty)
{
	char chunk[CHUNK_SIZE];
	uint64_t given = 0;
	for (ssize_t size; (size = pread(pty->store, chunk, sizeof chunk, (off_t)given)) > 0;) {
		pass_on(pty, chunk, (size_t)size);
		given += (uint64_t)size;
		if (is_interrupted())
			break;
	}
	return pty->held_bytes - given;
}

/* What sprof prints next should start a line. */
static void end_line(struct child_terminal *pty)
{
	if (pty->mid_line)
		pass_on(pty, "\n", 1);
}

void child_terminal_release(struct child_terminal *pty)
{
	pthread_mutex_lock(&pty->lock);
	uint64_t skipped = write_held(pty), lost = pty->lost_bytes;
	end_line(pty);
	if (ftruncate(pty->store, 0) == 0)
		pty->held_bytes = 0;
	pty->lost_bytes = 0;
	pty->holds_output = false;
	pthread_mutex_unlock(&pty->lock);

	if (skipped)
		say("interrupted: %s of the command's output is not shown", as_bytes(skipped).text);
	if (lost)
		say("there was no room for the last %s of the command's output; redirect it to a "
		    "file",
		    as_bytes(lost).text);
}

/*
 * Writes to a pseudoterminal fail once its master is closed, so cat keeps reading it for processes
 * that outlive the command.
 */
static void start_cat_relay(const struct child_terminal *pty)
{
	fcntl(pty->master, F_SETFL, 0);
	if (!cat_start(pty->master, pty->terminal, false))
		say("cannot run cat: %s; what the command left running can no longer print",
		    strerror(errno));
}

void child_terminal_close(struct child_terminal *pty)
{
	eventfd_write(pty->stop_fd, 1);
	pthread_join(pty->thread, NULL);
	cleanup_close(&pty->slave);

	ssize_t size, total = 0;
	while ((size = take_chunk(pty)) > 0 && total < MOST_LEFT_BYTES)
		total += size;
	bool has_writers = size > 0 || (size < 0 && errno == EAGAIN);
	child_terminal_release(pty);
	if (has_writers)
		start_cat_relay(pty);
	destroy(pty);
}

uint64_t child_terminal_held_bytes(const struct child_terminal *pty)
{
	return pty->held_bytes;
}

void child_terminal_resize(const struct child_terminal *pty)
{
	struct winsize size;
	if (ioctl(pty->terminal, TIOCGWINSZ, &size) == 0)
		ioctl(pty->master, TIOCSWINSZ, &size);
}
