/*
 * Programs that give the writer more than it can write, until their input ends.
 *
 * usage: floods stacks         recursion to ever new depths, of up to 30,000
 *        floods blocks SIZE    malloc and free, with one huge block now and then
 *
 * The second prints "flood=BYTES huge=COUNT" on standard error.
 */
#include "work.h"

#include <poll.h>

enum { LEAST_DEPTH = 20000, MOST_DEPTH = 30000, BLOCKS_IN_A_ROUND = 5000 };

#define HUGE_BYTES ((size_t)1 << 30)

static const char *argument;

FRAME static void at_the_bottom(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

FRAME static void descend(long depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		at_the_bottom();
	KEEP_FRAME();
}

static bool input_has_ended(void)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static void stacks(void)
{
	while (!input_has_ended())
		descend(LEAST_DEPTH + random() % (MOST_DEPTH - LEAST_DEPTH));
}

FRAME static void allocate(size_t size)
{
	void *volatile block = malloc(size);
	free(block);
}

static void blocks(void)
{
	size_t size = strtoul(argument, NULL, 10), rounds = 0;
	do {
		for (int i = 0; i < BLOCKS_IN_A_ROUND; i++)
			allocate(size);
		allocate(HUGE_BYTES);
		rounds++;
	} while (!input_has_ended());
	fprintf(stderr, "flood=%zu huge=%zu\n", rounds * BLOCKS_IN_A_ROUND * size, rounds);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {{"stacks", stacks}, {"blocks", blocks}, {0}};
	if (argc < 2)
		return 2;
	argument = argv[2];
	play(scenarios, argv[1]);
	return 0;
}
