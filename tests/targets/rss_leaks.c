/*
 * Leaks slowly beside other work, between a meeting before and one after.
 * usage: rss_leaks SCENARIO [REQUESTS]
 */
#include "allocating.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PAGE ((size_t)4096)

static int requests = 1000;
static char *arena; /* what is taken from it is never given back */

static char *map(size_t size, int flags)
{
	char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	REQUIRE(mapping != MAP_FAILED);
	madvise(mapping, size, MADV_NOHUGEPAGE);
	return mapping;
}

static inline __attribute__((always_inline)) void write_pages(volatile char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		memory[offset] = 1;
}

static char *take(size_t pages)
{
	return (arena += pages * PAGE) - pages * PAGE;
}

SITE void leak(size_t pages)
{
	write_pages(take(pages), pages * PAGE);
}

SITE void leak_less(size_t pages)
{
	write_pages(take(pages), pages * PAGE);
}

/* For 300 microseconds, with next to no time in the kernel. */
SITE void compute(void)
{
	struct timespec start, now;
	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		for (volatile int i = 0; i < 2000; i++)
			continue;
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 300000);
}

SITE char *churn(char *memory, size_t size)
{
	write_pages(memory, size);
	return memory;
}

/* The 11 faults of a request are one of the periods. */
static void steady(int request)
{
	(void)request;
	leak(8);
	leak_less(3);
	compute();
}

static void slow(int request)
{
	(void)request;
	leak(2);
	compute();
}

static void unmaps(int request)
{
	(void)request;
	leak(8);
	munmap(churn(map(MIB / 4, 0), MIB / 4), MIB / 4);
}

/* The block is resident nearly all the time, and at the end. */
static void retouches(int request)
{
	static char *block;
	if (request % 8 == 0) {
		block = block ?: map(2 * MIB, 0);
		madvise(block, 2 * MIB, MADV_DONTNEED);
		churn(block, 2 * MIB);
	}
	leak(8);
	compute();
}

/* The block is larger than the leak, and is resident at the end. */
static void spikes(int request)
{
	static char *block;
	int phase = request % (requests / 4);
	if (phase == 0 && block)
		munmap(block, 48 * MIB);
	if (phase == requests / 8)
		block = churn(map(48 * MIB, 0), 48 * MIB);
	leak(4);
	compute();
}

SITE void read_in(size_t pages)
{
	static int zeros;
	zeros = zeros ?: open("/dev/zero", O_RDONLY);
	REQUIRE(read(zeros, take(pages), pages * PAGE) > 0);
}

static void reads(int request)
{
	(void)request;
	read_in(6);
	leak(2);
	compute();
}

static void populates(int request)
{
	(void)request;
	map(6 * PAGE, MAP_POPULATE);
	leak(2);
	compute();
}

/* Each move keeps the pages, but at new addresses. */
static void moves(int request)
{
	static char *buffer;
	size_t size = (size_t)request * 8 * PAGE, step = 100 * 8 * PAGE;
	if (request % 100 == 0) {
		char *place = map(size + step, 0);
		if (buffer)
			REQUIRE(mremap(buffer, size, size + step, MREMAP_MAYMOVE | MREMAP_FIXED,
				       place) == place);
		buffer = place;
	}
	arena = buffer + size;
	leak(8);
	compute();
}

static char *shared_with_child;

/* The child ends with its parent. */
static void prepare_copies(void)
{
	int ends[2];
	shared_with_child = map((size_t)requests * 16 * PAGE, MAP_POPULATE);
	REQUIRE(pipe(ends) == 0);
	if (fork() == 0) {
		close(ends[1]);
		_exit((int)read(ends[0], &(char){0}, 1));
	}
}

static void copies(int request)
{
	churn(shared_with_child + (size_t)request * 16 * PAGE, 16 * PAGE);
	leak(8);
	compute();
}

static void *leak_in_thread(void *unused)
{
	leak(64);
	return unused;
}

static void brief_threads(int request)
{
	pthread_t thread;
	if (request % 4 == 0 && pthread_create(&thread, NULL, leak_in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	compute();
}

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*serve)(int request);
	} scenarios[] = {
		{"steady", steady},
		{"slow", slow},
		{"crowd", steady},
		{"unmaps", unmaps},
		{"retouches", retouches},
		{"spikes", spikes},
		{"reads", reads},
		{"populates", populates},
		{"moves", moves},
		{"copies", copies},
		{"brief_threads", brief_threads},
	};
	if (argc > 2)
		requests = (int)strtol(argv[2], NULL, 10);
	arena = map((size_t)requests * 16 * PAGE, MAP_NORESERVE);
	for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		if (scenarios[i].serve == copies)
			prepare_copies();
		for (int j = 0; j < 300 && strcmp(argv[1], "crowd") == 0; j++)
			start_thread(sleep_for_good, NULL);
		compute(); /* whose first call takes page faults */
		meet("ready");
		for (int request = 0; request < requests; request++)
			scenarios[i].serve(request);
		meet("done");
		return 0;
	}
	return 2;
}
