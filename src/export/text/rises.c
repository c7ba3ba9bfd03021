/* The stacks whose live bytes keep rising. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "export/text/parts.h"
#include "export/text/stack_rows.h"

#include <math.h>

enum { RISES = 5, MINUTE = 60, HOUR = 3600 };

static char *rate_text(double bytes_per_second)
{
	bool is_slow = bytes_per_second < 1024;
	double bytes = bytes_per_second * (is_slow ? HOUR : 1);
	return xasprintf("%s/%s", as_bytes((uint64_t)fmin(round(bytes), 0x1p62)).text,
			 is_slow ? "h" : "s");
}

/* The start is rounded up, away from the warm-up. */
static char *range_options(int64_t from_usec, int64_t to_usec)
{
	int64_t step = from_usec < MINUTE * USEC_PER_SEC ? USEC_PER_SEC / 10 : USEC_PER_SEC;
	double from = (double)roundup(from_usec, step) / USEC_PER_SEC;
	if (to_usec == END_OF_TIME)
		return xasprintf("--from %.15g", from);
	return xasprintf("--from %.15g --to %.15g", from, (double)to_usec / USEC_PER_SEC);
}

void put_rises(struct report *report)
{
	const struct profile *profile = report->profile;
	size_t shown = MIN(profile->rises.count, report_limit(report, RISES));
	if (!shown)
		return;
	AUTO(text_table_deinit) struct text_table table = {0};
	add_stack_columns(&table, "Rate");
	int64_t from_usec = 0;
	for (const struct rise *rise = profile->rises.items; rise < profile->rises.items + shown;
	     rise++) {
		AUTO_FREE char *rate = rate_text(rise->bytes_per_second);
		add_stack_rows(&table, profile, rate, rise->stack);
		from_usec = MAX(from_usec, rise->from_usec);
	}
	AUTO_FREE char *range = range_options(from_usec, profile->view.to_usec);
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Live bytes that keep rising; see them with --metric leaked %s",
		      range);
	put_text_table(&report->out, &table);
	put_remainder(report, profile->rises.count, shown, "stack");
}
