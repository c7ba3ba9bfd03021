/* Plays the scene that its first argument names, under main and outer. */
#include "allocating.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>
#include <ucontext.h>

enum { OTHER_STACK_BYTES = 256 << 10, DEPTH = 600 };

static volatile int going = 1;
static char **arguments;

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

SITE void spin(void)
{
	say_ready();
	while (going)
		KEEP(0);
}

SITE void in_vdso(void)
{
	say_ready();
	for (struct timespec now; going;)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

#ifndef STATIC
/* Points a stub's slot back at the stub, which then jumps to itself. Needs -z lazy. */
SITE void in_plt(void)
{
	void *stub, **slot;
#ifdef __x86_64__
	__asm__("lea getppid@PLT(%%rip), %0; lea _GLOBAL_OFFSET_TABLE_(%%rip), %1"
		: "=r"(stub), "=r"(slot));
#else
	/* Only a branch can name a stub, so this one is decoded and never run. */
	__asm__("adr %0, 1f; ldr %w1, [%0]; sbfiz %1, %1, 2, 26; add %0, %0, %1; b 2f\n"
		"1: b getppid; 2:"
		: "=r"(stub), "=r"(slot));
	/* The stub begins with an ADRP of its slot's page, and an LDR with the offset. */
	const unsigned *code = stub;
	unsigned long pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);
	slot = (void **)((((unsigned long)stub >> 12) + pages) << 12) + (code[1] >> 10 & 0xfff);
#endif
	KEEP(getppid());
	while (*slot != dlsym(RTLD_DEFAULT, "getppid"))
		slot++;
	*slot = stub;
	say_ready();
	KEEP(getppid());
}
#endif

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

SITE void in_libc(void)
{
	say_ready();
	while (going) {
		char words[64][24];
		for (int i = 0; i < 64; i++)
			snprintf(words[i], sizeof words[i], "%g", i * 7919 % 64 / 3.0);
		qsort(words, 64, sizeof words[0], compare);
	}
}

SITE void handler(int number)
{
	spin();
	KEEP(number);
}

SITE void interrupted(int flags)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	ualarm(20000, 0);
	while (going)
		KEEP(0);
}

SITE void in_handler(void)
{
	interrupted(0);
}

SITE void on_alternate_stack(void)
{
	static char stack[OTHER_STACK_BYTES];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
	interrupted(SA_ONSTACK);
}

SITE void descend(int depth)
{
	char ballast[1024];
	if (depth > 1)
		descend(depth - 1);
	else
		spin();
	KEEP(ballast);
}

SITE void deep(void)
{
	descend(DEPTH);
}

#ifdef __GLIBC__
SITE void coroutine(void)
{
	spin();
}

SITE void in_coroutine(void)
{
	static char stack[OTHER_STACK_BYTES];
	ucontext_t context;
	getcontext(&context);
	context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	makecontext(&context, coroutine, 0);
	setcontext(&context);
}
#endif

/* A stop would end this wait with EINTR, and the program with it. */
SITE void waiting(void)
{
	struct epoll_event event;
	int fd = epoll_create1(0);
	say_ready();
	epoll_wait(fd, &event, 1, -1);
	KEEP(&event);
}

SITE void with_alloca(size_t size, void (*then)(void))
{
	char *room = alloca(size);
	KEEP(room);
	if (then)
		then();
	KEEP(room);
}

SITE void long_finished(void)
{
	char ballast[512];
	with_alloca(64, NULL);
	KEEP(ballast);
}

/* What long_finished left on the stack lies, intact, within the second allocation. */
SITE void waiting_under_alloca(void)
{
	long_finished();
	with_alloca(8192, waiting);
}

SITE void large(void)
{
	char over_older_frames[16384] = {0};
	KEEP(over_older_frames);
	KEEP(__builtin_frame_address(0));
	__asm__ volatile(".rept 2000\nnop\n.endr");
}

SITE void calls_large(void)
{
	char ballast[512];
	large();
	KEEP(ballast);
}

/* The stale frames lead back into this function, as if it had been called again by `large`. */
SITE void over_own_calls(void)
{
	static volatile size_t size = 8192;
	calls_large();
	char *room = alloca(size);
	KEEP(room);
	say_ready();
	pause();
	KEEP(room);
}

SITE void waiting_over_own_calls(void)
{
	over_own_calls();
}

SITE void *thread_main(void *unused)
{
	in_libc();
	KEEP(unused);
	return NULL;
}

SITE void *do_nothing(void *unused)
{
	return unused;
}

/* Threads are caught before their first function and after it. */
SITE void churning(void)
{
	say_ready();
	while (going) {
		pthread_t thread;
		pthread_create(&thread, NULL, do_nothing, NULL);
		pthread_join(thread, NULL);
	}
}

SITE void forking(void)
{
	say_ready();
	if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		pause();    /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
}

/* On aarch64 the caller of a waiting leaf is found only if it was itself called directly. */
SITE void in_vfork(void)
{
	forking();
}

SITE void in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

SITE void after_leader_exit(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_exit(NULL);
}

#ifndef STATIC

SITE void call_library(const char *path, const char *name, long rounds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*function)(long) = library ? dlsym(library, name) : NULL;
	REQUIRE(function);
	printf("ready %p\n", (void *)function);
	fflush(stdout);
	function(rounds);
	dlclose(library);
}

SITE void use_first(long rounds)
{
	call_library(arguments[0], "first", rounds);
}

SITE void use_second(long rounds)
{
	call_library(arguments[1], "second", rounds);
}

SITE void in_library(void)
{
	use_first(-1);
}

SITE void swapping_libraries(void)
{
	for (int i = 0; i < 20; i++) {
		use_first(20000000);
		use_second(20000000);
	}
}
#endif

#define SCENE(function)                                                                            \
	{                                                                                          \
#function, function                                                                \
	}

static const struct scenario scenes[] = {
	SCENE(spin),
	SCENE(in_vdso),

	SCENE(in_libc),
	SCENE(in_handler),
	SCENE(on_alternate_stack),
	SCENE(deep),
	SCENE(waiting),
	SCENE(waiting_under_alloca),
	SCENE(waiting_over_own_calls),
	SCENE(in_thread),
	SCENE(churning),
	SCENE(in_vfork),
	SCENE(after_leader_exit),
#ifdef __GLIBC__
	SCENE(in_coroutine),
#endif
#ifndef STATIC
	SCENE(in_plt),
	SCENE(in_library),
	SCENE(swapping_libraries),
#endif
	{0},
};

/* Not play(), which shows as a frame only where there is debug information. */
SITE void outer(const char *name)
{
	for (const struct scenario *scene = scenes; scene->name; scene++)
		if (strcmp(name, scene->name) == 0)
			scene->run();
}

int main(int count, char **words)
{
	REQUIRE(count > 1);
	arguments = words + 2;
	outer(words[1]);
	return 0;
}
