#include "analysis/frame_totals.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/* Amounts that differ by less than a part in this many count as equal. */
enum { TOLERANCE_DIVISOR = 30, MOST_CALLS_COMPARED = 64 };

struct line_sums {
	uint64_t self;
	uint64_t sum;	  /* of the lines' totals: an upper bound */
	uint64_t largest; /* of them: a lower bound */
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

/* Whether a line of another function spent about this much in its calls. */
static bool has_caller_of(const call_list *calls, place_id place, uint64_t amount)
{
	size_t low = 0;
	for (size_t high = calls->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (calls->items[middle].amount < amount - amount / TOLERANCE_DIVISOR)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i < MIN(calls->count, low + MOST_CALLS_COMPARED); i++)
		if (calls->items[i].caller != place && is_near(calls->items[i].amount, amount))
			return true;
	return false;
}

/* `reachable` is the self cost of every function that it could have called, and its own. */
static struct function_total estimate(const struct line_sums *lines, uint64_t reachable,
				      const call_list *calls, place_id place)
{
	uint64_t least = MAX(lines->self, lines->largest),
		 most = MAX(MIN(lines->sum, reachable), least);
	if (is_near(least, most) || has_caller_of(calls, place, most))
		return (struct function_total){most, false};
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
		functions.items[place].self += total->self;
		functions.items[place].sum += cumulative;
		functions.items[place].largest = MAX(functions.items[place].largest, cumulative);
		array_push(&calls, (struct call){cumulative - total->self, place});
		all += total->self;
	}
	array_sort(&calls, by_amount);

	/* A function that is on every stack is a root, so the others do not call it. */
	uint64_t below_roots = all;
	array_for_each (lines, &functions)
		below_roots -= is_near(lines->sum, all) ? lines->self : 0;

	struct function_total *totals =
		xcalloc((size_t)place_table_count(places) + 1, sizeof *totals);
	for (place_id place = 1; place < functions.count; place++) {
		const struct line_sums *lines = &functions.items[place];
		totals[place] = estimate(lines, is_near(lines->sum, all) ? all : below_roots,
					 &calls, place);
	}
	return totals;
}
