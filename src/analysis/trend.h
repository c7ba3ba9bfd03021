/* Judges whether the live bytes of one stack keep rising. It is arithmetic only. */
#pragma once

#include "analysis/heap_history.h"

struct trend {
	size_t first_period;	 /* of the rise */
	double bytes_per_period; /* 0 if there is none */
};

/* `sums` has MOST_PERIODS, of which `count` are whole. Each is `period_usec` long. */
struct trend judge_trend(const struct period_sums *sums, size_t count, double period_usec);
