/* Fast random numbers for jitter, ids and tests; not for secrets. */
#pragma once

#include <stdint.h>

struct random {
	uint64_t state; /* any value is a valid seed */
};

/* A generator with a new random seed. */
struct random random_fresh(void);
uint64_t random_next(struct random *random);
/* From 0 to limit - 1. */
uint64_t random_below(struct random *random, uint64_t limit);
