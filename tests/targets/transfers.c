/*
 * Makes one kind of large transfer again and again, and checks each count and each byte.
 * usage: transfers NAME [SECONDS]; without SECONDS, until its input ends. "list" prints the names.
 */
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#ifndef BLOCK_KIB
#define BLOCK_KIB 4096
#endif

enum {
	SIZE = BLOCK_KIB << 10,
	PARTS = 7,
	PIPE_SIZE = 1 << 20,
	DATAGRAMS = 512,
	DATAGRAM = SIZE / DATAGRAMS
};

static char block[SIZE], received[SIZE];
static int near_end, far_end, block_file, spare_pipe[2];
static atomic_long cut, failed, corrupt;
static atomic_bool input_ended;

static void need(bool succeeded)
{
	if (!succeeded) {
		perror("transfers");
		abort();
	}
}

/* Ways to open the two ends. */

static void open_zeros(void)
{
	near_end = open("/dev/zero", O_RDONLY);
	memset(block, 0, SIZE);
}

static void open_random(void)
{
	near_end = open("/dev/urandom", O_RDWR);
}

static void open_file(void)
{
	near_end = memfd_create("copy", 0);
}

static void open_pipe(void)
{
	int ends[2];
	need(pipe(ends) == 0);
	near_end = ends[1];
	far_end = ends[0];
}

static void open_pair(int type)
{
	int ends[2];
	need(socketpair(AF_UNIX, type, 0, ends) == 0);
	near_end = ends[0];
	far_end = ends[1];
}

static void open_stream(void)
{
	open_pair(SOCK_STREAM);
}

static void open_packets(void)
{
	open_pair(SOCK_SEQPACKET);
}

static void open_tcp(void)
{
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	near_end = socket(AF_INET, SOCK_STREAM, 0);
	need(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
	     getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
	     connect(near_end, (struct sockaddr *)&address, size) == 0);
	far_end = accept(listener, NULL, NULL);
}

static void open_terminal(void)
{
	struct termios mode;
	far_end = posix_openpt(O_RDWR | O_NOCTTY);
	need(far_end >= 0 && unlockpt(far_end) == 0);
	near_end = open(ptsname(far_end), O_RDWR | O_NOCTTY);
	need(tcgetattr(near_end, &mode) == 0);
	cfmakeraw(&mode);
	need(tcsetattr(near_end, TCSANOW, &mode) == 0);
}

/* What a thread does at the far end. */

static void *check_stream(void *unused)
{
	static char buffer[1 << 16];
	ssize_t got;
	for (size_t offset = 0;
	     (got = read(far_end, buffer,
			 SIZE - offset < sizeof buffer ? SIZE - offset : sizeof buffer)) > 0;
	     offset = (offset + (size_t)got) % SIZE)
		corrupt += memcmp(buffer, block + offset, (size_t)got) != 0;
	return unused;
}

static void *feed_stream(void *unused)
{
	ssize_t sent;
	for (size_t offset = 0; (sent = send(far_end, block + offset, DATAGRAM - offset % DATAGRAM,
					     MSG_NOSIGNAL)) > 0;)
		offset = (offset + (size_t)sent) % SIZE;
	return unused;
}

/* The calls. Each is for all that follows `done`, and returns how many bytes it moved. */

static struct msghdr *split(char *buffer, size_t done)
{
	static struct iovec parts[PARTS];
	static struct msghdr message = {.msg_iov = parts, .msg_iovlen = PARTS};
	for (size_t i = 0; i < PARTS; i++) {
		size_t size = i == 2 ? 0 : (SIZE - done) / (PARTS - i);
		parts[i] = (struct iovec){buffer + done, size};
		done += size;
	}
	return &message;
}

static struct mmsghdr *split_into_datagrams(char *buffer, size_t done)
{
	static struct iovec parts[DATAGRAMS];
	static struct mmsghdr messages[DATAGRAMS];
	for (size_t i = 0; i < DATAGRAMS; i++) {
		parts[i] = (struct iovec){buffer + i * DATAGRAM, DATAGRAM};
		messages[i] = (struct mmsghdr){{.msg_iov = &parts[i], .msg_iovlen = 1}, 0};
	}
	return messages + done / DATAGRAM;
}

#define CALL(name, expression)                                                                     \
	FRAME static ssize_t name(size_t done)                                                     \
	{                                                                                          \
		ssize_t result = (expression);                                                     \
		KEEP_FRAME();                                                                      \
		return result;                                                                     \
	}

#define DATAGRAMS_LEFT (DATAGRAMS - (unsigned)(done / DATAGRAM))

CALL(call_getrandom, getrandom(received + done, SIZE - done, 0))
CALL(call_read, read(near_end, received + done, SIZE - done))
CALL(call_pread, pread(near_end, received + done, SIZE - done, 0))
CALL(call_readv, readv(near_end, split(received, done)->msg_iov, PARTS))
CALL(call_preadv, preadv(near_end, split(received, done)->msg_iov, PARTS, 0))
CALL(call_write, write(near_end, block + done, SIZE - done))
CALL(call_pwrite, pwrite(near_end, block + done, SIZE - done, (off_t)done))
CALL(call_writev, writev(near_end, split(block, done)->msg_iov, PARTS))
CALL(call_pwritev2, pwritev2(near_end, split(block, done)->msg_iov, PARTS, -1, 0))
CALL(call_send, send(near_end, block + done, SIZE - done, 0))
CALL(call_sendmsg, sendmsg(near_end, split(block, done), 0))
CALL(call_sendmmsg,
     (ssize_t)DATAGRAM *sendmmsg(near_end, split_into_datagrams(block, done), DATAGRAMS_LEFT, 0))
CALL(call_recv, recv(near_end, received + done, SIZE - done, MSG_WAITALL))
CALL(call_recvmsg, recvmsg(near_end, split(received, done), MSG_WAITALL))
CALL(call_recvmmsg, (ssize_t)DATAGRAM *recvmmsg(near_end, split_into_datagrams(received, done),
						DATAGRAMS_LEFT, 0, NULL))
CALL(call_sendfile, sendfile(near_end, block_file, &(off_t){(off_t)done}, SIZE - done))
CALL(call_copy_file_range, copy_file_range(block_file, &(off_t){(off_t)done}, near_end,
					   &(off_t){(off_t)done}, SIZE - done, 0))
CALL(call_fallocate, fallocate(near_end, 0, 0, SIZE) == 0 ? (ssize_t)(SIZE - done) : -1)

/* A pipe holds less than the block, so each filling of it is one call's worth. */
FRAME static ssize_t call_splice(size_t done)
{
	size_t first = done;
	for (ssize_t moved = 0; done < SIZE; done += (size_t)moved) {
		size_t part = SIZE < PIPE_SIZE ? SIZE : PIPE_SIZE, left = part - done % part;
		if (left == part)
			need(write(spare_pipe[1], block + done, left) == (ssize_t)left);
		moved = splice(spare_pipe[0], NULL, near_end, NULL, left, 0);
		if (moved != (ssize_t)left)
			return moved < 0 && done == first ? -1 : (ssize_t)(done - first) + moved;
	}
	return (ssize_t)(done - first);
}

/* What is done after each whole block. */

static void check_received(void)
{
	corrupt += memcmp(received, block, SIZE) != 0;
	memset(received, 1, SIZE);
}

static void empty_file(void)
{
	need(ftruncate(near_end, 0) == 0 && lseek(near_end, 0, SEEK_SET) == 0);
}

static void check_file(void)
{
	need(pread(near_end, received, SIZE, 0) == SIZE);
	check_received();
	empty_file();
}

static const struct kind {
	const char *name;
	void (*open)(void);
	ssize_t (*call)(size_t done);
	void *(*peer)(void *);
	void (*check)(void);
} kinds[] = {
	{"getrandom", open_random, call_getrandom, NULL, NULL},
	{"read_zero", open_zeros, call_read, NULL, check_received},
	{"pread_urandom", open_random, call_pread, NULL, NULL},
	{"readv_urandom", open_random, call_readv, NULL, NULL},
	{"preadv_zero", open_zeros, call_preadv, NULL, check_received},
	{"pwrite_urandom", open_random, call_pwrite, NULL, NULL},
	{"write_pipe", open_pipe, call_write, check_stream, NULL},
	{"write_terminal", open_terminal, call_write, check_stream, NULL},
	{"writev_pipe", open_pipe, call_writev, check_stream, NULL},
	{"pwritev2_unix", open_stream, call_pwritev2, check_stream, NULL},
	{"send_tcp", open_tcp, call_send, check_stream, NULL},
	{"sendmsg_unix", open_stream, call_sendmsg, check_stream, NULL},
	{"sendmmsg_unix", open_packets, call_sendmmsg, check_stream, NULL},
	{"recv_tcp", open_tcp, call_recv, feed_stream, check_received},
	{"recvmsg_unix", open_stream, call_recvmsg, feed_stream, check_received},
	{"recvmmsg_unix", open_packets, call_recvmmsg, feed_stream, check_received},
	{"sendfile_unix", open_stream, call_sendfile, check_stream, NULL},
	{"sendfile_file", open_file, call_sendfile, NULL, check_file},
	{"splice_unix", open_stream, call_splice, check_stream, NULL},
	{"copy_file_range", open_file, call_copy_file_range, NULL, check_file},
	{"fallocate", open_file, call_fallocate, NULL, empty_file},
	{NULL, NULL, NULL, NULL, NULL},
};

FRAME static void move_block(const struct kind *kind)
{
	for (size_t done = 0; done < SIZE;) {
		ssize_t moved = kind->call(done);
		failed += moved < 0;
		cut += moved >= 0 && (size_t)moved != SIZE - done;
		done += moved > 0 ? (size_t)moved : 0;
	}
	if (kind->check)
		kind->check();
	KEEP_FRAME();
}

static void *watch_input(void *unused)
{
	await_end_of_input();
	input_ended = true;
	return unused;
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void prepare(const struct kind *kind)
{
	signal(SIGUSR1, do_nothing);
	for (unsigned i = 0; i < SIZE; i += sizeof i)
		memcpy(block + i, &i, sizeof i);
	block_file = memfd_create("block", 0);
	need(write(block_file, block, SIZE) == SIZE && pipe(spare_pipe) == 0 &&
	     fcntl(spare_pipe[0], F_SETPIPE_SZ, PIPE_SIZE) > 0);
	kind->open();
}

int main(int argc, char **argv)
{
	const struct kind *kind = kinds;
	for (; argc > 1 && kind->name && strcmp(kind->name, argv[1]) != 0; kind++)
		if (strcmp(argv[1], "list") == 0)
			puts(kind->name);
	if (argc < 2 || !kind->name)
		return argc < 2 || strcmp(argv[1], "list") != 0;

	prepare(kind);
	pthread_t peer = kind->peer ? start_thread(kind->peer, NULL) : 0;
	double end = seconds_on(CLOCK_MONOTONIC) + (argc > 2 ? atof(argv[2]) : 1e9);
	if (argc == 2) {
		start_thread(watch_input, NULL);
		announce("ready");
	}
	long blocks = 0;
	do {
		move_block(kind);
		blocks++;
	} while (!input_ended && seconds_on(CLOCK_MONOTONIC) < end);
	close(near_end);
	if (peer)
		pthread_join(peer, NULL);
	printf("blocks=%ld cut=%ld failed=%ld corrupt=%ld\n", blocks, cut, failed, corrupt);
	return 0;
}
