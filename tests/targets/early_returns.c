/*
 * Calls that a stop can end early, and calls that end early for their own reasons. Each is made
 * again and again, and its result checked. usage: early_returns NAME SECONDS
 */
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

enum { SIZE = 1 << 20, PART = 1 << 16 };

static char block[SIZE];
static double end;
static long tried, failed;

static bool goes_on(void)
{
	return seconds_on(CLOCK_MONOTONIC) < end;
}

static void expect(bool holds, const char *text)
{
	tried++;
	if (!holds && failed++ == 0)
		fprintf(stderr, "%s: %s\n", text, strerror(errno));
}

#define EXPECT(condition) expect(condition, #condition)

/* So that the thread is seen running just before a wait. */
static void be_busy(void)
{
	spin_on(CLOCK_MONOTONIC, 0.00002);
}

static void open_pair(int type, int ends[2])
{
	if (socketpair(AF_UNIX, type, 0, ends) != 0)
		abort();
}

/* Each of these fails with EINTR at any stop. */
static void timeouts(void)
{
	const struct timespec brief = {0, 20000};
	int epoll = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600), ends[2];
	aio_context_t context = 0;
	sigset_t none;
	sigemptyset(&none);
	syscall(SYS_io_setup, 1, &context);
	open_pair(SOCK_STREAM, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1},
		   sizeof(struct timeval));
	for (long round = 0; goes_on(); round++) {
		be_busy();
		EXPECT(syscall(SYS_epoll_pwait2, epoll, &(struct epoll_event){0}, 1, &brief, &none,
			       _NSIG / 8) == 0 ||
		       errno == ENOSYS);
		be_busy();
		EXPECT(sigtimedwait(&none, NULL, &brief) < 0 && errno == EAGAIN);
		be_busy();
		EXPECT(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &brief) < 0 &&
		       errno == EAGAIN);
		be_busy();
		EXPECT(syscall(SYS_io_getevents, context, 1, 1, block, &brief) == 0);
		/* A socket's timeout lasts at least one of the kernel's ticks. */
		if (round % 16 == 0)
			EXPECT(recv(ends[0], block, 1, 0) < 0 && errno == EAGAIN);
	}
	semctl(semaphore, 0, IPC_RMID);
}

/* Submits a timer and waits for it in one call, whose result does not show an early end. */
static void io_uring(void)
{
	struct io_uring_params layout = {0};
	int fd = (int)syscall(SYS_io_uring_setup, 1, &layout);
	if (fd < 0)
		return;
	char *ring = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	_Atomic unsigned *submitted = (void *)(ring + layout.sq_off.tail);
	_Atomic unsigned *completed = (void *)(ring + layout.cq_off.tail);
	_Atomic unsigned *consumed = (void *)(ring + layout.cq_off.head);
	struct timespec brief = {0, 200000};
	*request = (struct io_uring_sqe){IORING_OP_TIMEOUT, .addr = (size_t)&brief, .len = 1};
	while (goes_on()) {
		be_busy();
		++*submitted;
		EXPECT(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) ==
			       1 &&
		       *completed == *submitted);
		while (*completed != *submitted)
			usleep(100);
		*consumed = *completed;
	}
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
	(void)signal;
	alarms++;
}

/* A handler must end the wait, with EINTR, and only a handler. */
static void await_alarms(int flags)
{
	int epoll = epoll_create1(0);
	sigset_t none, alarm;
	sigemptyset(&none);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm, .sa_flags = flags}, NULL);
	for (long round = 0; goes_on(); round++) {
		alarms = 0;
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1 + round % 50}}, NULL);
		EXPECT(epoll_pwait(epoll, &(struct epoll_event){0}, 1, 5000, &none) < 0 &&
		       errno == EINTR && alarms == 1);
	}
}

static void handlers(void)
{
	await_alarms(0);
}

static void handlers_on_own_stack(void)
{
	sigaltstack(&(stack_t){.ss_sp = block, .ss_size = SIZE}, NULL);
	await_alarms(SA_ONSTACK);
}

static void full_pipe(void)
{
	int ends[2];
	if (pipe2(ends, O_NONBLOCK) != 0 || fcntl(ends[0], F_SETPIPE_SZ, PART) != PART)
		abort();
	while (goes_on()) {
		EXPECT(write(ends[1], block, SIZE) == PART);
		EXPECT(read(ends[0], block, SIZE) == PART);
	}
}

static void datagrams(void)
{
	int ends[2];
	open_pair(SOCK_DGRAM, ends);
	while (goes_on()) {
		for (int i = 0; i < 2; i++)
			EXPECT(send(ends[1], block, PART, 0) == PART);
		for (int i = 0; i < 2; i++)
			EXPECT(recv(ends[0], block, SIZE, MSG_WAITALL) == PART);
	}
}

static void end_of_input(void)
{
	int file = memfd_create("input", 0), copy = memfd_create("copy", 0), ends[2];
	EXPECT(write(file, block, PART) == PART);
	while (goes_on()) {
		open_pair(SOCK_STREAM, ends);
		EXPECT(sendfile(ends[1], file, &(off_t){0}, SIZE) == PART);
		close(ends[1]);
		EXPECT(recv(ends[0], block, SIZE, MSG_WAITALL) == PART);
		close(ends[0]);
		EXPECT(copy_file_range(file, &(off_t){0}, copy, &(off_t){0}, SIZE, 0) == PART);
		EXPECT(pread(copy, block, SIZE, 0) == PART);
	}
}

/* A write that starts at the limit would raise SIGXFSZ. */
static void file_size_limit(void)
{
	int file = memfd_create("input", 0), copy = memfd_create("copy", 0);
	EXPECT(write(file, block, SIZE) == SIZE);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){SIZE / 2, SIZE / 2});
	while (goes_on()) {
		EXPECT(pwrite(copy, block, SIZE, 0) == SIZE / 2);
		EXPECT(copy_file_range(file, &(off_t){0}, copy, &(off_t){0}, SIZE, 0) == SIZE / 2);
	}
}

static void unmapped_buffer(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	char *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, zero, 0);
	mprotect(buffer + SIZE / 2, SIZE / 2, PROT_NONE);
	while (goes_on())
		EXPECT(read(zero, buffer, SIZE) == SIZE / 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"timeouts", timeouts},
		{"io_uring", io_uring},
		{"handlers", handlers},
		{"handlers_on_own_stack", handlers_on_own_stack},
		{"full_pipe", full_pipe},
		{"datagrams", datagrams},
		{"end_of_input", end_of_input},
		{"file_size_limit", file_size_limit},
		{"unmapped_buffer", unmapped_buffer},
		{NULL, NULL},
	};
	end = seconds_on(CLOCK_MONOTONIC) + (argc > 2 ? atof(argv[2]) : 0);
	play(scenarios, argv[1]);
	printf("tried=%ld failed=%ld\n", tried, failed);
	return 0;
}
