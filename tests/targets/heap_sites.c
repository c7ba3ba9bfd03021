/* Allocates known amounts from known functions. A BIG block is all but certain to be sampled. */
#include "allocating.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#define BIG (16 * MIB)

/* Blocks are chained through their first word. */
static inline __attribute__((always_inline)) void *chain(size_t total, size_t size)
{
	void *head = NULL;
	for (size_t done = 0; done < total; done += size) {
		void **block = opaque(malloc(size));
		*block = head;
		head = block;
	}
	return head;
}

static void release(void *head)
{
	for (void *next; head; head = next) {
		next = *(void **)head;
		free(head);
	}
}

SITE void churn_small(void)
{
	for (size_t done = 0; done < 400 * MIB; done += 128)
		free(opaque(malloc(128)));
}

SITE void *keep_small(void)
{
	return chain(100 * MIB, 1024);
}

SITE void *keep_large(void)
{
	return chain(100 * MIB, MIB / 4);
}

SITE void *spike(void)
{
	return chain(200 * MIB, MIB);
}

/* alloc: 400, 100, 200, 100 MiB. peak: keep_small and spike. live: both that keep. */
static void views(void)
{
	churn_small();
	keep_small();
	release(spike());
	keep_large();
}

static void *map(size_t size, int protection)
{
	void *mapping = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(mapping != MAP_FAILED);
	return mapping;
}

SITE void family(void)
{
	errno = EDOM;
	void *aligned;
	REQUIRE(posix_memalign(&aligned, 4096, BIG) == 0);
	void *blocks[] = {aligned,
			  malloc(BIG),
			  calloc(BIG / 8, 8),
			  realloc(opaque(malloc(BIG)), 2 * BIG),
			  reallocarray(opaque(NULL), BIG, 3),
			  aligned_alloc(4096, BIG),
			  memalign(4096, BIG),
			  valloc(BIG)};
	for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
		REQUIRE(blocks[i]);
		free(opaque(blocks[i]));
	}
	munmap(map(BIG, PROT_READ | PROT_WRITE), BIG);
	REQUIRE(errno == EDOM);
}

SITE void failures(void)
{
	size_t huge = (size_t)opaque((void *)(SIZE_MAX / 4));
	void *kept = opaque(malloc(BIG));
	errno = 0;
	REQUIRE(!opaque(malloc(huge)) && errno == ENOMEM);
	REQUIRE(!opaque(calloc(huge, 16)));
	REQUIRE(!opaque(realloc(opaque(kept), huge)));
	void *freed = opaque(malloc(2 * BIG));
	REQUIRE(!opaque(realloc(opaque(freed), huge)));
	free(freed);
}

SITE void cut_in_the_middle(void)
{
	munmap((char *)map(4 * BIG, PROT_READ | PROT_WRITE) + BIG, 2 * BIG);
}

SITE void grown(void)
{
	REQUIRE(mremap(map(4096, PROT_READ), 4096, 3 * BIG, MREMAP_MAYMOVE) != MAP_FAILED);
}

SITE void covered_by_a_file(void)
{
	int file = memfd_create("file", 0);
	void *place = map(2 * BIG, PROT_READ);
	REQUIRE(mmap(place, BIG, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) == place);
	REQUIRE(mremap(place, BIG, 4 * BIG, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void mappings(void)
{
	cut_in_the_middle();
	grown();
	covered_by_a_file();
	map(64 * BIG, PROT_NONE);
}

SITE void commit(char *arena, size_t size)
{
	REQUIRE(mprotect(arena, size, PROT_READ | PROT_WRITE) == 0);
}

SITE void commit_more(char *arena, size_t size)
{
	REQUIRE(mprotect(arena, size, PROT_READ | PROT_WRITE) == 0);
}

/* Reserved before main, and so before sprof attaches. */
static char *early_arena;

__attribute__((constructor(101))) static void reserve_early(void)
{
	early_arena = map(64 * BIG, PROT_NONE);
}

/* Live at the end: 2 and 1 BIG of commit, and 3 of commit_more. */
static void reservations(void)
{
	char *arena = map(64 * BIG, PROT_NONE);
	commit(arena, 2 * BIG);
	commit_more(arena, 6 * BIG);
	REQUIRE(mprotect(arena + 5 * BIG, BIG, PROT_NONE) == 0);
	REQUIRE(mprotect(arena, 2 * BIG, PROT_READ) == 0);
	commit_more(arena, 2 * BIG);
	commit(early_arena, BIG);
}

static void commit_in_child(void)
{
	if (fork() == 0)
		commit(early_arena, BIG);
	else
		wait(NULL);
}

/* As ctypes does, which finds the C library's own symbol. */
SITE void by_handle(void)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	void *(*allocate)(size_t) = dlsym(libc, "malloc");
	((void (*)(void *))dlsym(libc, "free"))(opaque(malloc(BIG)));
	opaque(allocate(2 * BIG));
}

SITE void *in_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (int i = 0; i < 50; i++)
		free(opaque(malloc(BIG)));
	return opaque(malloc(BIG));
}

/* One block of each thread is freed by another. */
static void threads(void)
{
	pthread_t workers[8];
	for (size_t i = 0; i < 8; i++)
		REQUIRE(pthread_create(&workers[i], NULL, in_thread, "worker") == 0);
	for (size_t i = 0; i < 8; i++) {
		void *block;
		pthread_join(workers[i], &block);
		if (i % 2)
			free(block);
	}
}

SITE void leaf(void)
{
	opaque(malloc(BIG));
}

SITE void deep(int levels)
{
	char padding[4096];
	opaque(padding);
	if (levels > 0)
		deep(levels - 1);
	else
		leaf();
}

SITE void on_signal(int number)
{
	(void)number;
	map(BIG, PROT_READ);
}

SITE void in_coroutine(void)
{
	leaf();
}

static void odd_stacks(void)
{
	leaf();
	deep(200);

	stack_t other = {.ss_sp = map(MIB / 16, PROT_READ | PROT_WRITE), .ss_size = MIB / 16};
	sigaltstack(&other, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
		  NULL);
	raise(SIGUSR1);

	ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = other;
	there.uc_link = &here;
	makecontext(&there, in_coroutine, 0);
	swapcontext(&here, &there);
}

/* Loads each library of PLUGINS in turn, so that they share an address. */
static void plugins(void)
{
	REQUIRE(!dlerror());
	leaf();
	for (char *rest = getenv("PLUGINS"), *path; (path = strsep(&rest, ":"));) {
		void *library = dlopen(path, RTLD_NOW | (getenv("DEEPBIND") ? RTLD_DEEPBIND : 0));
		REQUIRE(library);
		((void (*)(void))dlsym(library, "run"))();
		dlclose(library);
	}
}

static void second_libc(void)
{
	void *library = dlmopen(LM_ID_NEWLM, getenv("PLUGINS"), RTLD_NOW);
	REQUIRE(library);
	((void (*)(void))dlsym(library, "run"))();
}

static void *outlive_first_thread(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	plugins();
	exit(0);
}

static void leaderless(void)
{
	static pthread_t first, second;
	first = pthread_self();
	REQUIRE(pthread_create(&second, NULL, outlive_first_thread, &first) == 0);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"views", views},
		{"family", family},
		{"failures", failures},
		{"mappings", mappings},
		{"threads", threads},
		{"odd_stacks", odd_stacks},
		{"plugins", plugins},
		{"leaf", leaf},
		{"reservations", reservations},
		{"commit_in_child", commit_in_child},
		{"by_handle", by_handle},
		{"second_libc", second_libc},
		{"leaderless", leaderless},
		{0},
	};
	play(scenarios, argv[argc > 0]);
	return 0;
}
