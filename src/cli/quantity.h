/*
 * Times and sizes as people type them: digits, perhaps a fraction, perhaps a suffix. A sign, an
 * exponent, a space or a result of 2^53 or more is refused. Zero is accepted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Suffixes, in either case: us, ms, s, sec, m, min, h. Several such parts add up, the larger units
 * first: 1m30s. The result is rounded to the nearest microsecond.
 */
bool parse_time(const char *text, int64_t bare_unit_usec, int64_t *usec);
/* A rate in Hz or kHz, as the time between its ticks. */
bool parse_frequency(const char *text, int64_t *usec);
/* With or without %. */
bool parse_percent(const char *text, double *percent);
/* Suffixes, in either case: k, m, g, which are powers of 1024, each with an optional b or ib. */
bool parse_bytes(const char *text, int64_t *bytes);
/* Digits alone. */
bool parse_count(const char *text, int64_t *count);
