#include "base/random.h"

#include "base/clock.h"

#include <sys/random.h>
#include <unistd.h>

struct random random_fresh(void)
{
	struct random random;
	if (getrandom(&random.state, sizeof random.state, GRND_NONBLOCK) != sizeof random.state)
		random.state = (uint64_t)clock_nsec(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	return random;
}

/* SplitMix64. */
uint64_t random_next(struct random *random)
{
	uint64_t value = random->state += 0x9e3779b97f4a7c15u;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
	value = (value ^ value >> 27) * 0x94d049bb133111ebu;
	return value ^ value >> 31;
}

uint64_t random_below(struct random *random, uint64_t limit)
{
	return (uint64_t)((__uint128_t)random_next(random) * limit >> 64);
}
