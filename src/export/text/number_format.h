/* Formats numbers for display. The text lives in the returned value: `as_time(usec).text`. */
#pragma once

#include "analysis/profile.h"

struct number_text {
	char text[40];
};

/* 1,234,567 */
struct number_text as_count(uint64_t count);
/* 850 us, 12.5 ms, 3.20 s */
struct number_text as_time(uint64_t usec);
/* 3.204 s: a point in time, in a form that --from and --to accept but for the space. */
struct number_text as_instant(int64_t usec);
/* 512 B, 12.5 MiB */
struct number_text as_bytes(uint64_t bytes);
/* A time or bytes, by the profile's metric. */
struct number_text as_amount(const struct profile *profile, uint64_t amount);
/* The same, or "-" for none. */
struct number_text as_amount_or_dash(const struct profile *profile, uint64_t amount);
/* 0.25, 12.5, 9,530: a mean count. */
struct number_text as_average(double count);
/* 12.5% */
struct number_text as_share(uint64_t part, uint64_t whole);

/* "s" unless the count is 1. */
const char *plural(uint64_t count);
