#include "analysis/heap_history.h"

void period_sums_add(struct period_sums *sum, const struct period_sums *part)
{
	weighted_add(&sum->change, part->change, 1);
	weighted_add(&sum->moment, part->moment, 1);
	weighted_add(&sum->kept, part->kept, 1);
}

void heap_history_init(struct heap_history *history, const struct view *view)
{
	*history = (struct heap_history){view, .periods = TABLE_OF(struct period_sums)};
}

void heap_history_deinit(struct heap_history *history)
{
	table_deinit(&history->periods);
}

static void lengthen_periods(struct heap_history *history, unsigned shift)
{
	if (shift <= history->shift)
		return;
	struct table merged = TABLE_OF(struct period_sums);
	for (uint32_t row = 1; row <= table_count(&history->periods); row++) {
		struct period_key key =
			*(const struct period_key *)table_key(&history->periods, row);
		key.period = (uint32_t)((uint64_t)key.period >> (shift - history->shift));
		period_sums_add(table_at(&merged, &key, sizeof key),
				table_value(&history->periods, row));
	}
	table_deinit(&history->periods);
	history->periods = merged;
	history->shift = shift;
}

static int64_t time_in_range(const struct heap_history *history, int64_t usec)
{
	const struct view *view = history->view;
	return MAX(MIN(usec, view->to_usec), view->from_usec) - view->from_usec;
}

void heap_history_reach(struct heap_history *history, int64_t usec)
{
	unsigned shift = history->shift;
	while (time_in_range(history, usec) >> shift >= MOST_PERIODS)
		shift++;
	lengthen_periods(history, shift);
}

static struct period_sums *sums_at(struct heap_history *history, struct heap_site site,
				   int64_t usec)
{
	heap_history_reach(history, usec);
	struct period_key key = {site.thread, site.stack,
				 (uint32_t)(time_in_range(history, usec) >> history->shift)};
	return table_at(&history->periods, &key, sizeof key);
}

static struct weighted weighted_of(struct heap_amount amount)
{
	return (struct weighted){(double)amount.bytes, amount.variance};
}

static void add_change(struct heap_history *history, struct heap_site site, int64_t usec,
		       struct weighted block, double sign)
{
	struct period_sums *sums = sums_at(history, site, usec);
	weighted_add(&sums->change, block, sign);
	weighted_add(&sums->moment, block, sign * (double)time_in_range(history, usec));
}

void heap_history_hold(struct heap_history *history, struct heap_site site, int64_t from_usec,
		       int64_t to_usec, struct heap_amount amount)
{
	if (time_in_range(history, from_usec) >= time_in_range(history, to_usec))
		return;
	add_change(history, site, from_usec, weighted_of(amount), 1);
	add_change(history, site, to_usec, weighted_of(amount), -1);
}

void heap_history_keep(struct heap_history *history, struct heap_site site, int64_t born_usec,
		       struct heap_amount amount)
{
	if (born_usec < history->view->to_usec)
		weighted_add(&sums_at(history, site, born_usec)->kept, weighted_of(amount), 1);
}

void heap_history_add_row(struct heap_history *history, struct heap_site site,
			  const struct heap_history *other, uint32_t row)
{
	lengthen_periods(history, other->shift);
	const struct period_key *theirs = table_key(&other->periods, row);
	struct period_key key = {
		site.thread, site.stack,
		(uint32_t)((uint64_t)theirs->period >> (history->shift - other->shift))};
	period_sums_add(table_at(&history->periods, &key, sizeof key),
			table_value(&other->periods, row));
}
