/*
 * Fills a cache, and then for three seconds leaks 20 MB a second beside a bounded queue. It goes by
 * the clock, so a busy machine does not change the rate.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { REQUESTS = 3000, CACHE_ENTRIES = 2000, QUEUE_LENGTH = 32, BLOCK_BYTES = 20000 };

static void *volatile cache[CACHE_ENTRIES], *volatile sessions[REQUESTS];
static void *volatile queue[QUEUE_LENGTH];

__attribute__((noinline)) static void fill_cache(void)
{
	for (int i = 0; i < CACHE_ENTRIES; i++)
		cache[i] = malloc(BLOCK_BYTES);
}

__attribute__((noinline)) static void remember_session(int request)
{
	sessions[request] = malloc(BLOCK_BYTES);
}

__attribute__((noinline)) static void enqueue(int request)
{
	free(queue[request % QUEUE_LENGTH]);
	queue[request % QUEUE_LENGTH] = malloc(BLOCK_BYTES);
}

static long milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(void)
{
	fill_cache();
	long start = milliseconds();
	for (int request = 0; request < REQUESTS; request++) {
		while (milliseconds() < start + request)
			usleep(1000);
		remember_session(request);
		enqueue(request);
	}
	return 0;
}
