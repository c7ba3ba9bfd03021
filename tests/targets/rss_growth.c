/* Makes resident memory grow in known ways, between a meeting before and one after. */
#include "allocating.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static atomic_bool done;

static char *map(size_t size, int flags, int fd)
{
	char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	REQUIRE(mapping != MAP_FAILED);
	return mapping;
}

static char *map_anonymous(size_t size, int advice)
{
	char *mapping = map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	madvise(mapping, size, advice);
	return mapping;
}

static inline __attribute__((always_inline)) void write_pages(volatile char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		memory[offset] = 1;
}

SITE void *compute(void *unused)
{
	while (!done)
		continue;
	return unused;
}

SITE void reserve(void)
{
	opaque(malloc(400 * MIB));
}

SITE void touch(char *memory, size_t size)
{
	write_pages(memory, size);
}

static void toucher(void)
{
	pthread_t other;
	pthread_create(&other, NULL, compute, NULL);
	meet("ready");
	reserve();
	touch(map_anonymous(200 * MIB, MADV_NOHUGEPAGE), 200 * MIB);
	meet("done");
	done = true;
	pthread_join(other, NULL);
}

SITE void *touch_small(void *unused)
{
	write_pages(map_anonymous(50 * MIB, MADV_NOHUGEPAGE), 50 * MIB);
	while (!done)
		usleep(1000);
	return unused;
}

/* The thread with the small pages takes fifty times the faults, for a tenth of the memory. */
static void huge_pages(void)
{
	meet("ready");
	pthread_t other;
	pthread_create(&other, NULL, touch_small, NULL);
	touch(map_anonymous(500 * MIB, MADV_HUGEPAGE), 500 * MIB);
	meet("done");
	done = true;
	pthread_join(other, NULL);
}

/* 64 MiB of the file "mapped", 32 MiB shared and 16 MiB anonymous. */
static void kinds(void)
{
	meet("ready");
	volatile char *file = map(64 * MIB, MAP_PRIVATE, open("mapped", O_RDONLY));
	for (size_t offset = 0; offset < 64 * MIB; offset += PAGE)
		(void)file[offset];
	touch(map(32 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 32 * MIB);
	touch(map_anonymous(16 * MIB, MADV_NOHUGEPAGE), 16 * MIB);
	meet("done");
}

static void *outlive_leader(void *unused)
{
	toucher();
	return unused;
}

static void leaderless(void)
{
	pthread_t heir;
	pthread_create(&heir, NULL, outlive_leader, NULL);
	pthread_exit(NULL);
}

SITE void touch_next(char *memory, size_t size)
{
	write_pages(memory, size);
}

static void spike_then_leak(void)
{
	meet("ready");
	char *spike = map_anonymous(400 * MIB, MADV_NOHUGEPAGE);
	touch(spike, 400 * MIB);
	touch_next(map_anonymous(20 * MIB, MADV_NOHUGEPAGE), 20 * MIB);
	munmap(spike, 400 * MIB);
	meet("done");
}

/* For the benchmark, without meetings. */
static void gigabyte(void)
{
	double start = seconds_on(CLOCK_MONOTONIC);
	touch(map_anonymous(1024 * MIB, MADV_NOHUGEPAGE), 1024 * MIB);
	printf("seconds=%f\n", seconds_on(CLOCK_MONOTONIC) - start);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"toucher", toucher},
		{"huge_pages", huge_pages},
		{"kinds", kinds},
		{"leaderless", leaderless},
		{"gigabyte", gigabyte},
		{"spike_then_leak", spike_then_leak},
		{0},
	};
	play(scenarios, argv[argc > 0]);
	return 0;
}
