#include "export/text/number_format.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(1) static struct number_text format_number(const char *format, ...)
{
	struct number_text number;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(number.text, sizeof number.text, format, arguments);
	va_end(arguments);
	return number;
}

struct number_text as_count(uint64_t count)
{
	if (count < 1000)
		return format_number("%" PRIu64, count);
	return format_number("%s,%03" PRIu64, as_count(count / 1000).text, count % 1000);
}

/* To three digits. */
static struct number_text in_unit(double value, const char *unit)
{
	return format_number("%.*f %s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, unit);
}

struct number_text as_time(uint64_t usec)
{
	if (usec < USEC_PER_MSEC)
		return format_number("%" PRIu64 " us", usec);
	if (usec >= USEC_PER_SEC - USEC_PER_MSEC / 2)
		return in_unit((double)usec / USEC_PER_SEC, "s");
	if (usec % USEC_PER_MSEC == 0)
		return format_number("%" PRIu64 " ms", usec / USEC_PER_MSEC);
	return in_unit((double)usec / USEC_PER_MSEC, "ms");
}

struct number_text as_instant(int64_t usec)
{
	return format_number("%" PRId64 ".%03" PRId64 " s", usec / USEC_PER_SEC,
			     usec / USEC_PER_MSEC % 1000);
}

struct number_text as_bytes(uint64_t bytes)
{
	static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
	if (bytes < 1024)
		return format_number("%" PRIu64 " B", bytes);
	double value = (double)bytes / 1024;
	size_t unit = 0;
	for (; value >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1024;
	return in_unit(value, units[unit]);
}

struct number_text as_amount(const struct profile *profile, uint64_t amount)
{
	return profile_counts_bytes(profile) ? as_bytes(amount) : as_time(amount);
}

struct number_text as_amount_or_dash(const struct profile *profile, uint64_t amount)
{
	return amount ? as_amount(profile, amount) : format_number("-");
}

struct number_text as_average(double count)
{
	if (count >= 99.95)
		return as_count((uint64_t)MIN(count + 0.5, 0x1p62));
	if (count < 0.005)
		return format_number("%s", count > 0 ? "<0.01" : "-");
	return format_number("%.*f", count < 9.995 ? 2 : 1, count);
}

struct number_text as_share(uint64_t part, uint64_t whole)
{
	if (!part || !whole)
		return format_number("-");
	double percent = 100 * (double)part / (double)whole;
	return percent < 0.05 ? format_number("<0.1%%") : format_number("%.1f%%", percent);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
