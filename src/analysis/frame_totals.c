#include "analysis/frame_totals.h"

#include "base/alloc.h"

/* Amounts that differ by less than a part in this many count as equal. */
enum { TOLERANCE_DIVISOR = 30, MOST_CALLS_COMPARED = 64 };

struct line_sums {
	uint64_t self;
	uint64_t sum;	  /* of the lines' totals: an upper bound */
	uint64_t largest; /* of them: a lower bound */
	uint64_t largest_call;
	bool is_root; /* it is on every stack, so the others do not call it */
};

/* What a line spent in the functions that it calls. */
struct call {
	uint64_t amount;
	place_id caller;
};

typedef ARRAY(struct call) call_list;

static bool is_near(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b) <= MAX(a, b) / TOLERANCE_DIVISOR;
}

static int by_amount(const void *left, const void *right)
{
	return COMPARE(((const struct call *)left)->amount, ((const struct call *)right)->amount);
}

/* Whether a line of another function spent from `least` to `most` in its calls. */
static bool has_caller_within(const call_list *calls, place_id place, uint64_t least, uint64_t most)
{
	size_t low = 0;
	for (size_t high = calls->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (calls->items[middle].amount < least)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i < MIN(calls->count, low + MOST_CALLS_COMPARED); i++)
		if (calls->items[i].caller != place && calls->items[i].amount <= most)
			return true;
	return false;
}

static bool has_caller_of(const call_list *calls, place_id place, uint64_t amount)
{
	uint64_t tolerance = amount / TOLERANCE_DIVISOR;
	return has_caller_within(calls, place, amount - tolerance, amount + tolerance);
}

static uint64_t least_total(const struct line_sums *lines)
{
	return MAX(lines->self, lines->largest);
}

/*
 * The lines of a recursive function can add up to any amount by chance. Its real caller then has
 * less, but more than any function that it calls.
 */
static bool has_caller_below(const call_list *calls, place_id place, const struct line_sums *lines,
			     uint64_t amount)
{
	uint64_t least = least_total(lines);
	return has_caller_within(calls, place,
				 MAX(least - least / TOLERANCE_DIVISOR, lines->largest_call + 1),
				 amount - amount / TOLERANCE_DIVISOR - 1);
}

/* `reachable` is the self cost of every function that it could have called, and its own. */
static struct function_total estimate(const struct line_sums *lines, uint64_t reachable,
				      const call_list *calls, place_id place)
{
	uint64_t least = least_total(lines), most = MAX(MIN(lines->sum, reachable), least);
	if (is_near(least, most))
		return (struct function_total){most, false};
	if (has_caller_of(calls, place, most))
		return (struct function_total){most, has_caller_below(calls, place, lines, most)};
	/* No line has more than the function's self cost, and neither has its caller. */
	if (is_near(least, lines->self) && has_caller_of(calls, place, least))
		return (struct function_total){least, false};
	return (struct function_total){most, true};
}

struct function_total *estimate_function_totals(const struct profile *profile,
						struct place_table *places)
{
	AUTO_ARRAY ARRAY(struct line_sums) functions = {0};
	AUTO_ARRAY call_list calls = {0};
	uint64_t all = 0;
	array_for_each (total, &profile->frame_totals) {
		place_id place = place_table_add_frame(places, total->frame);
		uint64_t cumulative = MAX(total->cumulative, total->self);
		array_extend(&functions, (size_t)place + 1);
		struct line_sums *lines = &functions.items[place];
		lines->self += total->self;
		lines->sum += cumulative;
		lines->largest = MAX(lines->largest, cumulative);
		lines->largest_call = MAX(lines->largest_call, cumulative - total->self);
		array_push(&calls, (struct call){cumulative - total->self, place});
		all += total->self;
	}
	array_sort(&calls, by_amount);

	uint64_t below_roots = all;
	for (place_id place = 1; place < functions.count; place++) {
		struct line_sums *lines = &functions.items[place];
		lines->is_root =
			is_near(lines->sum, all) && !has_caller_below(&calls, place, lines, all);
		below_roots -= lines->is_root ? lines->self : 0;
	}

	struct function_total *totals =
		xcalloc((size_t)place_table_count(places) + 1, sizeof *totals);
	for (place_id place = 1; place < functions.count; place++) {
		const struct line_sums *lines = &functions.items[place];
		totals[place] = estimate(lines, lines->is_root ? all : below_roots, &calls, place);
	}
	return totals;
}
