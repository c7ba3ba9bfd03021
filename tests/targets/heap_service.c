/* Programs that run for as long as their input is open, for sprof to attach to. */
#include "allocating.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool next_line(void)
{
	char byte = 0;
	while (byte != '\n')
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return false;
	return true;
}

static bool has_input(void)
{
	return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

SITE void leak_big(void)
{
	opaque(malloc(16 * MIB));
}

/* After each line: leaks, and prints where its slots and the loader's symbols lead. */
static void answers(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	while (next_line()) {
		leak_big();
		dprintf(STDOUT_FILENO, "%p %p %p\n", opaque(malloc), opaque(free),
			dlsym(RTLD_DEFAULT, "realloc"));
	}
}

static void *answer_alone(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	answers();
	exit(0);
}

static void leaderless(void)
{
	static pthread_t first, second;
	first = pthread_self();
	REQUIRE(pthread_create(&second, NULL, answer_alone, &first) == 0);
	pthread_exit(NULL);
}

/* Its child, which is forked after the first line, answers the others. */
static void forks(void)
{
	meet("ready");
	leak_big();
	if (fork() == 0)
		answers();
	else
		wait(NULL);
}

static void execs(void)
{
	meet("ready");
	leak_big();
	execl("/proc/self/exe", "service", "answers", (char *)NULL);
}

static void filter_call(unsigned number)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void deadly_filter(void)
{
	filter_call(SYS_memfd_create);
	filter_call(SYS_reboot);
	answers();
}

static void harmless_filter(void)
{
	filter_call(SYS_reboot);
	answers();
}

/* Frees through a pointer from before the attach. */
static void old_pointer(void)
{
	void (*release)(void *) = opaque(free);
	meet("ready");
	for (int i = 0; i < 100000; i++)
		release(opaque(malloc(1000)));
	meet("done");
}

static void **sessions;

SITE void remember_session(void)
{
	for (int i = 0; i < 100; i++) {
		void **session = opaque(calloc(1, 200));
		*session = sessions;
		sessions = session;
	}
}

SITE void render(void)
{
	void *parts[1000];
	for (int i = 0; i < 1000; i++)
		parts[i] = memset(opaque(malloc(300)), i, 300);
	for (int i = 0; i < 1000; i++)
		free(parts[i]);
}

SITE void warm_up(void)
{
	for (int i = 0; i < 200; i++)
		opaque(malloc(MIB));
}

static void leaks(void)
{
	warm_up();
	dprintf(STDOUT_FILENO, "ready\n");
	while (!has_input()) {
		render();
		remember_session();
		usleep(200);
	}
}

static atomic_bool is_ending;
static atomic_long rounds[5];

static void check_blocks(unsigned *seed)
{
	size_t size = 1 + (size_t)rand_r(seed) % (rand_r(seed) % 64 ? 2000 : 300000);
	char letter = (char)rand_r(seed);
	errno = EDOM;
	char *block = memset(opaque(malloc(size)), letter, size), *zeros = opaque(calloc(size, 1));
	block = opaque(realloc(block, 2 * size));
	REQUIRE(block[0] == letter && block[size - 1] == letter && !zeros[size / 2]);
	free(block);
	free(zeros);
	REQUIRE(errno == EDOM);
}

/* What takes the place of an unloaded library must stay as it was. */
static void check_mapping(void)
{
	enum { SIZE = 5 * 4096 };
	long *words = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(words != MAP_FAILED);
	sched_yield();
	for (size_t i = 0; i < SIZE / sizeof *words; i++)
		REQUIRE(words[i] == 0);
	munmap(words, SIZE);
}

static void check_library(void)
{
	void *library = dlopen(getenv("PLUGIN"), RTLD_LAZY);
	REQUIRE(library);
	char *text = ((char *(*)(const char *))dlsym(library, "duplicate"))("text");
	REQUIRE(strcmp(text, "text") == 0 && dlclose(library) == 0);
	free(text);
}

static void check_child(unsigned *seed)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		check_blocks(seed);
		_exit(7);
	}
	REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status) &&
		WEXITSTATUS(status) == 7);
}

static void *churn(void *argument)
{
	atomic_long *count = argument;
	long kind = count - rounds;
	for (unsigned seed = (unsigned)kind; !is_ending; ++*count) {
		check_blocks(&seed);
		if (kind == 1)
			check_mapping();
		else if (kind == 2 || kind == 3)
			check_library();
		else if (kind == 4)
			check_child(&seed);
	}
	return NULL;
}

/* Answers a line once every thread has made progress. Any signal or stop would end its wait. */
static void turmoil(void)
{
	enum { THREADS = sizeof rounds / sizeof *rounds };
	pthread_t threads[THREADS];
	int events = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLIN};
	REQUIRE(epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	for (int i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, churn, &rounds[i]) == 0);
	do {
		for (int i = 0; i < THREADS; i++)
			for (long before = rounds[i]; rounds[i] < before + 2;)
				usleep(100);
		dprintf(STDOUT_FILENO, "ready\n");
		REQUIRE(epoll_wait(events, &event, 1, -1) == 1);
	} while (next_line());
	is_ending = true;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* After each line: prints its longest pause and its best speed since the line before. */
static void timed(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	do {
		double longest = 0, shortest = 1e9;
		while (!has_input()) {
			double start = seconds_on(CLOCK_MONOTONIC);
			render();
			double length = seconds_on(CLOCK_MONOTONIC) - start;
			longest = length > longest ? length : longest;
			shortest = length < shortest ? length : shortest;
		}
		dprintf(STDOUT_FILENO, "longest=%.9f shortest=%.9f\n", longest, shortest);
	} while (next_line());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"answers", answers},
		{"leaderless", leaderless},
		{"forks", forks},
		{"execs", execs},
		{"deadly_filter", deadly_filter},
		{"harmless_filter", harmless_filter},
		{"old_pointer", old_pointer},
		{"leaks", leaks},
		{"turmoil", turmoil},
		{"timed", timed},
		{0},
	};
	play(scenarios, argv[argc > 0]);
	return 0;
}
