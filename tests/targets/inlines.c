/* inlines [MILLISECONDS]: spins in two levels of inlined calls, for ever by default. */
#include <stdlib.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

enum { ROUND = 100000 };

static volatile unsigned long counter;

INLINED void inner(void)
{
	for (int i = 0; i < ROUND; i++)
		counter++; /* in inner */
}

INLINED void middle(void)
{
	inner(); /* in middle */
}

__attribute__((noinline)) static void outer(void)
{
	middle(); /* in outer */
}

int main(int argc, char **argv)
{
	long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	while (limit == 0 || clock() / (CLOCKS_PER_SEC / 1000) < limit)
		outer(); /* in main */
	return 0;
}
