/*
 * Times and sizes as people type them: digits, perhaps a fraction, perhaps a suffix. A sign, an
 * exponent, a space or a result of 2^53 or more is refused. Zero is accepted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Suffixes: us, ms, s, m, h. The result is rounded to the nearest microsecond. */
bool parse_time(const char *text, int64_t bare_unit_usec, int64_t *usec);
/* Suffixes, in either case: k, m, g, which are powers of 1024, each with an optional b or ib. */
bool parse_bytes(const char *text, int64_t *bytes);
/* Digits alone. */
bool parse_count(const char *text, int64_t *count);
