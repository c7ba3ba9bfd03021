/* Threads that wait on files, sockets, children and locks. Each scene says "ready" and stays. */
#include "work.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

static char **arguments;
static pthread_mutex_t db_lock = PTHREAD_MUTEX_INITIALIZER, outer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t all_hold;
static pthread_t joined;

static void check(bool holds)
{
	if (!holds)
		abort();
}

struct role {
	const char *name;
	void (*act)(long number);
	long number;
};

static void *play_role(void *argument)
{
	const struct role *role = argument;
	pthread_setname_np(pthread_self(), role->name);
	role->act(role->number);
	return NULL;
}

static pthread_t start(const char *name, void (*act)(long), long number)
{
	struct role *role = malloc(sizeof *role);
	*role = (struct role){name, act, number};
	return start_thread(play_role, role);
}

static void stay(void)
{
	announce("ready");
	await_end_of_input();
	exit(0);
}

static void read_from(long fd)
{
	check(read((int)fd, &(char){0}, 1) < 0);
}

static void poll_for(long fd)
{
	poll(&(struct pollfd){(int)fd, POLLIN, 0}, 1, -1);
}

static void accept_on(long fd)
{
	accept((int)fd, NULL, NULL);
}

static void open_fifo(long unused)
{
	(void)unused;
	open("unopened", O_RDONLY);
}

static void await_child(long pid)
{
	waitpid((pid_t)pid, NULL, 0);
}

static void await_condition(long unused)
{
	(void)unused;
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&work_arrived, &mutex);
}

/* As Rust's Mutex<[u32; 4]> would be, with data that looks like glibc's owner and count. */
static void await_foreign_mutex(long unused)
{
	(void)unused;
	static uint32_t foreign_mutex[5] = {2, 0, 0, 1, 0};
	foreign_mutex[2] = (uint32_t)getpid();
	syscall(SYS_futex, foreign_mutex, FUTEX_WAIT_BITSET_PRIVATE, 2, NULL, NULL, ~0U);
}

/* Gives the listener, the client and the accepted end. */
static void connect_pair(void *address, socklen_t size, int fds[3])
{
	int family = ((struct sockaddr *)address)->sa_family;
	fds[0] = socket(family, SOCK_STREAM, 0);
	fds[1] = socket(family, SOCK_STREAM, 0);
	check(bind(fds[0], address, size) == 0 && listen(fds[0], 1) == 0 &&
	      getsockname(fds[0], address, &size) == 0 && connect(fds[1], address, size) == 0);
	fds[2] = accept(fds[0], NULL, NULL);
}

/* In the current folder. Prints the port and the child's pid. */
static void objects(void)
{
	struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_un local = {AF_UNIX, "db.sock"};
	int tcp[3], named[3], ends[2];
	connect_pair(&loopback, sizeof loopback, tcp);
	connect_pair(&local, sizeof local, named);
	check(pipe(ends) == 0 && mkfifo("jobs", 0600) == 0 && mkfifo("unopened", 0600) == 0);
	pid_t child = vfork(); /* NOLINT: it only calls exec */
	if (child == 0)
		_exit(execlp("cat", "cat", NULL));
	start("listener", accept_on, tcp[0]);
	start("client", poll_for, tcp[1]);
	start("server", read_from, tcp[2]);
	start("unix-client", read_from, named[1]);
	start("pipe", read_from, ends[0]);
	start("fifo", read_from, open("jobs", O_RDWR));
	start("opener", open_fifo, 0);
	start("parent", await_child, child);
	start("condition", await_condition, 0);
	start("condition", await_condition, 0);
	start("foreign", await_foreign_mutex, 0);
	announce("ready");
	printf("%d %d\n", ntohs(loopback.sin_port), child);
	fflush(stdout);
	pause();
}

enum kind { MUTEX, RWLOCK, FLOCK, POSIX, OFD };

/* Each thread has an open file of its own. */
static int lock_file(void)
{
	static __thread int fd;
	return fd = fd ?: open("lock", O_RDWR | O_CREAT, 0600);
}

static void set_lock(enum kind kind, bool takes)
{
	struct flock range = {.l_type = takes ? F_WRLCK : F_UNLCK};
	if (kind == MUTEX)
		(takes ? pthread_mutex_lock : pthread_mutex_unlock)(&db_lock);
	else if (kind == RWLOCK)
		(takes ? pthread_rwlock_wrlock : pthread_rwlock_unlock)(&table_lock);
	else if (kind == FLOCK)
		flock(lock_file(), takes ? LOCK_EX : LOCK_UN);
	else
		fcntl(lock_file(), kind == POSIX ? F_SETLKW : F_OFD_SETLKW, &range);
}

static enum kind kind_named(const char *name)
{
	static const char *const names[] = {"mutex", "rwlock", "flock", "posix", "ofd"};
	enum kind kind = MUTEX;
	while (strcmp(names[kind], name) != 0)
		kind++;
	return kind;
}

FRAME static void culprit(double seconds)
{
	spin_on(CLOCK_MONOTONIC, seconds);
	__asm__ volatile("# culprit");
}

FRAME static void bystander(double seconds)
{
	spin_on(CLOCK_MONOTONIC, seconds);
	__asm__ volatile("# bystander");
}

/* Arguments: the kind, the microseconds of a round, and the percentage of it with the lock. */
static void hold_in_rounds(long unused)
{
	(void)unused;
	enum kind kind = kind_named(arguments[0]);
	double round = strtod(arguments[1], NULL) / 1e6, held = strtod(arguments[2], NULL) / 100;
	for (;;) {
		set_lock(kind, true);
		culprit(round * held);
		set_lock(kind, false);
		bystander(round * (1 - held));
	}
}

FRAME static void victim(long kind)
{
	for (;;) {
		set_lock(kind, true);
		set_lock(kind, false);
		usleep(100);
	}
}

static void contend(void)
{
	enum kind kind = kind_named(arguments[0]);
	spin_turns = 100;
	if (kind < FLOCK)
		start("holder", hold_in_rounds, 0);
	else if (fork() == 0)
		play_role(&(struct role){"holder", hold_in_rounds, 0});
	start("victim", victim, kind);
	stay();
}

/* Three quarters of the time with the mutex is in the culprit. */
static void hold_long_and_short(long unused)
{
	(void)unused;
	for (bool is_long = true;; is_long = !is_long) {
		set_lock(MUTEX, true);
		(is_long ? culprit : bystander)(is_long ? 0.0015 : 0.0005);
		set_lock(MUTEX, false);
		spin_on(CLOCK_MONOTONIC, 0.0005);
	}
}

static void uneven_holds(void)
{
	spin_turns = 100;
	start("holder", hold_long_and_short, 0);
	start("victim", victim, MUTEX);
	stay();
}

static void take_both(long first)
{
	set_lock(first, true);
	pthread_barrier_wait(&all_hold);
	set_lock(first == MUTEX ? kind_named(arguments[0]) : MUTEX, true);
}

static void join_it(long unused)
{
	(void)unused;
	set_lock(MUTEX, true);
	pthread_barrier_wait(&all_hold);
	pthread_join(joined, NULL);
}

static void take_mutex(long after_barrier)
{
	if (after_barrier)
		pthread_barrier_wait(&all_hold);
	set_lock(MUTEX, true);
}

/* "left" has the mutex and waits for "right", through a lock of the given kind or a join. */
static void deadlock(void)
{
	bool joins = strcmp(arguments[0], "join") == 0;
	pthread_barrier_init(&all_hold, NULL, 3);
	joined = joins ? start("right", take_mutex, true)
		       : start("right", take_both, kind_named(arguments[0]));
	start("left", joins ? join_it : take_both, MUTEX);
	pthread_barrier_wait(&all_hold);
	announce("ready");
	take_mutex(false);
}

static void take_twice(long unused)
{
	(void)unused;
	take_mutex(false);
	take_mutex(false);
}

static void self_deadlock(void)
{
	start("left", take_twice, 0);
	stay();
}

/* Two processes, each with one of two files. */
static void file_deadlock(void)
{
	int ends[2];
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	bool is_child = fork() == 0;
	flock(open(is_child ? "b" : "a", O_RDWR | O_CREAT, 0600), LOCK_EX);
	check(write(ends[is_child], "", 1) == 1 && read(ends[is_child], &(char){0}, 1) == 1);
	if (!is_child)
		announce("ready");
	flock(open(is_child ? "a" : "b", O_RDWR), LOCK_EX);
}

FRAME static void hold_and_read(long fd)
{
	set_lock(RWLOCK, true);
	pthread_barrier_wait(&all_hold);
	read_from(fd);
	KEEP_FRAME();
}

static void hold_outer(long unused)
{
	(void)unused;
	pthread_mutex_lock(&outer_lock);
	pthread_barrier_wait(&all_hold);
	pthread_rwlock_rdlock(&table_lock);
}

static void take_outer(long unused)
{
	(void)unused;
	pthread_mutex_lock(&outer_lock);
}

/* So many "first" wait for "second", which waits for "third", which reads a pipe. */
static void chain(void)
{
	int ends[2];
	check(pipe(ends) == 0);
	pthread_barrier_init(&all_hold, NULL, 3);
	start("third", hold_and_read, ends[0]);
	start("second", hold_outer, 0);
	pthread_barrier_wait(&all_hold);
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
		start("first", take_outer, 0);
	stay();
}

static void behind_busy(void)
{
	set_lock(MUTEX, true);
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
		start("waiter", take_mutex, false);
	announce("ready");
	culprit(1e6);
}

static void take_rwlock(long unused)
{
	(void)unused;
	set_lock(RWLOCK, true);
}

static void readers(void)
{
	pthread_rwlock_rdlock(&table_lock);
	start("writer", take_rwlock, 0);
	stay();
}

static void fight(long unused)
{
	(void)unused;
	for (;;) {
		set_lock(MUTEX, true);
		culprit(20e-6);
		set_lock(MUTEX, false);
	}
}

static void crowd(void)
{
	spin_turns = 100;
	for (int i = 0; i < 8; i++)
		start("fighter", fight, 0);
	stay();
}

int main(int count, char **words)
{
	static const struct scenario scenes[] = {{"objects", objects},
						 {"contend", contend},
						 {"uneven_holds", uneven_holds},
						 {"deadlock", deadlock},
						 {"file_deadlock", file_deadlock},
						 {"chain", chain},
						 {"readers", readers},
						 {"self_deadlock", self_deadlock},
						 {"behind_busy", behind_busy},
						 {"crowd", crowd},
						 {NULL, NULL}};
	check(count > 1);
	arguments = words + 2;
	play(scenes, words[1]);
}
