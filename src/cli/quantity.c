#include "cli/quantity.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LIMIT (INT64_C(1) << 53)

/* Further digits of a fraction are too small to change any result. */
#define FINEST_FRACTION INT64_C(1000000000000000)

/* digits / scale, kept exact so that 0.1 s is no less than 100,000 us. */
struct decimal {
	__int128 digits;
	int64_t scale;
};

/* Returns the suffix, or NULL if the text starts with no number. */
static const char *read_decimal(const char *text, struct decimal *number)
{
	*number = (struct decimal){.scale = 1};
	bool any_digit = false;
	for (; isdigit((unsigned char)*text); text++, any_digit = true) {
		number->digits = number->digits * 10 + (*text - '0');
		if (number->digits >= LIMIT)
			return NULL;
	}
	if (*text == '.') {
		for (text++; isdigit((unsigned char)*text); text++, any_digit = true) {
			if (number->scale == FINEST_FRACTION)
				continue;
			number->digits = number->digits * 10 + (*text - '0');
			number->scale *= 10;
		}
	}
	return any_digit ? text : NULL;
}

static bool multiply(struct decimal number, int64_t unit, int64_t *result)
{
	__int128 whole = number.digits / number.scale, fraction = number.digits % number.scale;
	__int128 product = whole * unit + (fraction * unit + number.scale / 2) / number.scale;
	if (product >= LIMIT)
		return false;
	*result = (int64_t)product;
	return true;
}

/* 0 if the first `length` letters are no unit. */
static int64_t unit_of_time(const char *suffix, size_t length)
{
	static const struct {
		const char *suffix;
		int64_t usec;
	} units[] = {
		{"us", 1},
		{"\u00b5s", 1},
		{"usec", 1},
		{"ms", USEC_PER_MSEC},
		{"msec", USEC_PER_MSEC},
		{"s", USEC_PER_SEC},
		{"sec", USEC_PER_SEC},
		{"m", 60 * USEC_PER_SEC},
		{"min", 60 * USEC_PER_SEC},
		{"h", 3600 * USEC_PER_SEC},
	};
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strlen(units[i].suffix) == length &&
		    strncasecmp(suffix, units[i].suffix, length) == 0)
			return units[i].usec;
	return 0;
}

bool parse_time(const char *text, int64_t bare_unit_usec, int64_t *usec)
{
	struct decimal number;
	const char *suffix = read_decimal(text, &number);
	if (suffix && !*suffix)
		return multiply(number, bare_unit_usec, usec);
	*usec = 0;
	for (int64_t larger = INT64_MAX, part; suffix; suffix = read_decimal(text, &number)) {
		size_t length = strcspn(suffix, "0123456789.");
		int64_t unit = unit_of_time(suffix, length);
		if (!unit || unit >= larger || !multiply(number, unit, &part) ||
		    (*usec += part) >= LIMIT)
			return false;
		larger = unit;
		text = suffix + length;
		if (!*text)
			return true;
	}
	return false;
}

bool parse_frequency(const char *text, int64_t *usec)
{
	struct decimal number;
	const char *suffix = read_decimal(text, &number);
	if (!suffix || !number.digits ||
	    (strcasecmp(suffix, "hz") != 0 && strcasecmp(suffix, "khz") != 0))
		return false;
	__int128 period = (__int128)number.scale * (suffix[2] ? USEC_PER_MSEC : USEC_PER_SEC);
	period = (period + number.digits / 2) / number.digits;
	*usec = (int64_t)MIN(period, LIMIT);
	return period < LIMIT;
}

bool parse_percent(const char *text, double *percent)
{
	struct decimal number;
	const char *suffix = read_decimal(text, &number);
	*percent = (double)number.digits / (double)number.scale;
	return suffix && (!*suffix || strcmp(suffix, "%") == 0);
}

bool parse_bytes(const char *text, int64_t *bytes)
{
	static const char prefixes[] = "kmg";
	struct decimal number;
	const char *suffix = read_decimal(text, &number);
	if (!suffix)
		return false;
	if (!*suffix)
		return number.scale == 1 && multiply(number, 1, bytes);

	const char *prefix = strchr(prefixes, tolower((unsigned char)*suffix++));
	if (!prefix || (*suffix && strcasecmp(suffix, "b") != 0 && strcasecmp(suffix, "ib") != 0))
		return false;
	return multiply(number, INT64_C(1024) << (10 * (prefix - prefixes)), bytes);
}

bool parse_count(const char *text, int64_t *count)
{
	return !text[strspn(text, "0123456789")] && parse_bytes(text, count);
}
