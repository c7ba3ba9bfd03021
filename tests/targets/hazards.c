/* Things that a careless tracer breaks. usage: hazards NAME [SECONDS] */
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>

static double seconds;
static atomic_int interrupted;

static void check(long result)
{
	interrupted += result < 0 && errno == EINTR;
}

FRAME static void wait_for_events(long nsec)
{
	static int epoll;
	struct epoll_event event;
	if (!epoll)
		epoll = epoll_create1(0);
	check(epoll_wait(epoll, &event, 1, (int)(nsec / 1000000)));
}

FRAME static void wait_for_signal(long nsec)
{
	sigset_t none;
	sigemptyset(&none);
	check(sigtimedwait(&none, NULL, &(struct timespec){0, nsec}));
}

static void *wait_on_socket(void *unused)
{
	int ends[2];
	char byte;
	struct timeval timeout = {0, (long)(seconds * 1e6)};
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
	check(recv(ends[0], &byte, 1, 0));
	return unused;
}

static void *wait_on_signal(void *unused)
{
	wait_for_signal((long)(seconds * 1e9));
	return unused;
}

/* Three calls that any stop makes fail, each with a timeout of under a second. */
static void waits(void)
{
	pthread_t socket = start_thread(wait_on_socket, NULL);
	pthread_t signal = start_thread(wait_on_signal, NULL);
	double start = seconds_on(CLOCK_MONOTONIC);
	wait_for_events((long)(seconds * 1e9));
	printf("waited=%f\n", seconds_on(CLOCK_MONOTONIC) - start);
	pthread_join(socket, NULL);
	pthread_join(signal, NULL);
}

/* Enters such a call so often that some stops land in it. */
static void races(void)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds) {
		spin_on(CLOCK_MONOTONIC, 0.00002);
		wait_for_signal(20000);
	}
}

static void *drain(void *fd)
{
	static char buffer[1 << 16];
	while (read(*(int *)fd, buffer, sizeof buffer) > 0)
		continue;
	return NULL;
}

static char block[8 << 20];

static void big_reads(void)
{
	int zero = open("/dev/zero", O_RDONLY), cut = 0;
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds)
		cut += read(zero, block, sizeof block) != sizeof block;
	printf("cut=%d\n", cut);
}

static void big_writes(void)
{
	int ends[2], cut = 0;
	if (pipe(ends) != 0)
		abort();
	start_thread(drain, &ends[0]);
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds)
		cut += write(ends[1], block, sizeof block) != sizeof block;
	printf("cut=%d\n", cut);
}

static void do_nothing(int signal)
{
	(void)signal;
}

/* One write to standard output, which lasts as long as its reader likes. SIGUSR1 has a handler. */
static void long_write(void)
{
	size_t size = 1 << 28;
	signal(SIGUSR1, do_nothing);
	ssize_t written = write(STDOUT_FILENO, calloc(size, 1), size);
	fprintf(stderr, "written=%zd size=%zu\n", written, size);
	_exit(0);
}

static void *serve_events(void *unused)
{
	for (;;)
		wait_for_events(1000000);
	return unused;
}

/* Each child's SIGCHLD is ignored, and so cannot disturb the other thread. */
static void ignored_signals(void)
{
	long children = 0;
	start_thread(serve_events, NULL);
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;
	     children++) {
		if (fork() == 0)
			_exit(usleep(300));
		spin_on(CLOCK_MONOTONIC, 0.001);
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
	}
	while (wait(NULL) > 0)
		continue;
	printf("tried=%ld\n", children);
}

static atomic_int random_blocks;

static void *draw_random_blocks(void *unused)
{
	while (getrandom(block, sizeof block, 0) > 0)
		random_blocks++;
	return unused;
}

static void *feed(void *fd)
{
	static char part[1 << 12];
	while (write(*(int *)fd, part, sizeof part) > 0)
		continue;
	return NULL;
}

/*
 * A receive with room for ancillary data cannot be completed, since the kernel erases the size of
 * that room. By the time it starts, a tracer is following another thread through its calls.
 */
static void beyond_repair(void)
{
	static char received[4 << 20], control[64];
	static int ends[2];
	start_thread(draw_random_blocks, NULL);
	while (random_blocks < 3)
		usleep(1000);
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	start_thread(feed, &ends[1]);
	for (;;) {
		struct msghdr message = {.msg_iov = &(struct iovec){received, sizeof received},
					 .msg_iovlen = 1,
					 .msg_control = control,
					 .msg_controllen = sizeof control};
		if (recvmsg(ends[0], &message, MSG_WAITALL) != sizeof received)
			dprintf(STDOUT_FILENO, "%d\n", getpid());
	}
}

static void repeat(bool (*succeeds)(void))
{
	long tried = 0, failed = 0;
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;
	     tried++)
		failed += !succeeds();
	printf("tried=%ld failed=%ld\n", tried, failed);
}

static bool trace_busy_child(void)
{
	pid_t child = fork();
	if (child == 0)
		for (;;)
			spin_on(CLOCK_MONOTONIC, 1);
	usleep(3000);
	bool attached = ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0;
	kill(child, SIGKILL);
	return wait(NULL) == child && attached;
}

static void other_tracer(void)
{
	repeat(trace_busy_child);
}

/* $SETUID_COPY is a copy of this program that is setuid to another user. */
static bool exec_setuid_copy(void)
{
	const char *copy = getenv("SETUID_COPY");
	int status;
	if (copy && fork() == 0) {
		spin_on(CLOCK_MONOTONIC, 0.002);
		_exit(execl(copy, "hazards", "check_setuid", NULL));
	}
	return wait(&status) > 0 && status == 0;
}

static void setuid_exec(void)
{
	repeat(exec_setuid_copy);
}

static void check_setuid(void)
{
	_exit(getuid() == geteuid());
}

static atomic_long received;
static atomic_bool input_ended;

static void count_signal(int signal)
{
	(void)signal;
	received++;
}

static void *watch_input(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	await_end_of_input();
	input_ended = true;
	return unused;
}

/* Takes queued signals as fast as it can send them, until its input ends. */
static void signal_storm(void)
{
	long sent = 0;
	signal(SIGRTMIN, count_signal);
	start_thread(watch_input, NULL);
	announce("ready");
	while (!input_ended)
		sent += pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){0}) == 0;
	printf("sent=%ld received=%ld\n", sent, received);
}

static void tell_signal(int signal)
{
	(void)signal;
	interrupted += write(STDOUT_FILENO, "signal\n", 7) < 0;
}

/* Prints a line for each signal, until SIGUSR1. */
static void tell_signals(void)
{
	sigset_t last;
	int taken;
	sigemptyset(&last);
	sigaddset(&last, SIGUSR1);
	sigprocmask(SIG_BLOCK, &last, NULL);
	signal(SIGINT, tell_signal);
	signal(SIGTERM, tell_signal);
	signal(SIGHUP, tell_signal);
	announce("ready");
	sigwait(&last, &taken);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"waits", waits},
		{"races", races},
		{"big_reads", big_reads},
		{"big_writes", big_writes},
		{"long_write", long_write},
		{"ignored_signals", ignored_signals},
		{"beyond_repair", beyond_repair},
		{"other_tracer", other_tracer},
		{"setuid_exec", setuid_exec},
		{"check_setuid", check_setuid},
		{"signal_storm", signal_storm},
		{"tell_signals", tell_signals},
		{NULL, NULL},
	};
	seconds = argc > 2 ? atof(argv[2]) : 0;
	play(scenarios, argv[1]);
	printf("eintr=%d\n", interrupted);
	return 0;
}
