#include "analysis/trend.h"

/* A rise may begin after one, two or three fifths of the time, and has to last to the end. */
enum { FIFTHS = 5, LATEST_START = 3, STRETCHES = 4 };

/* In standard deviations of the sampling noise. */
#define STRETCH_DEVIATIONS 1.5
#define TOTAL_DEVIATIONS 4.0
/* Of its even share of the rise, which each stretch must add. */
#define LEAST_PACE 0.5
/* The most that a stack may give back, and hold only for a while, as multiples of its rise. */
#define MOST_FALL 0.15
#define MOST_PASSING 4.0

/* Each is a mean over one period, so that no rhythm of the program beats against the periods. */
struct level {
	double bytes;
	double floor;		 /* the least from here to the end: what is never given back */
	double kept_variance;	 /* of the blocks so far that survive */
	struct weighted passing; /* the others */
};

static void find_levels(const struct period_sums *sums, size_t count, double period_usec,
			struct level *levels)
{
	struct weighted held = {0}, kept = {0};
	for (size_t i = 0; i < count; i++) {
		struct weighted mean = held, mean_kept = kept;
		weighted_add(&mean, sums[i].change, (double)(i + 1));
		weighted_add(&mean, sums[i].moment, -1 / period_usec);
		weighted_add(&mean_kept, sums[i].kept, 0.5);
		levels[i] = (struct level){
			.bytes = round(mean.bytes),
			.kept_variance = mean_kept.variance,
			.passing = {fmax(mean.bytes - mean_kept.bytes, 0),
				    fmax(mean.variance - mean_kept.variance, 0)},
		};
		weighted_add(&held, sums[i].change, 1);
		weighted_add(&kept, sums[i].kept, 1);
	}
	double floor = 0;
	for (size_t i = 0; i < MOST_PERIODS; i++)
		floor += sums[i].kept.bytes;
	for (size_t i = count; i-- > 0;)
		levels[i].floor = floor = fmin(floor, levels[i].bytes);
}

static double gain(const struct level *from, const struct level *to)
{
	return to->floor - from->floor;
}

static double pace(const struct level *from, const struct level *to)
{
	return gain(from, to) / (double)(to - from);
}

/* Blocks that are live at both times add no noise to the difference. */
static bool gains_beyond_noise(const struct level *from, const struct level *to, double deviations)
{
	double variance = to->kept_variance - from->kept_variance + from->passing.variance +
			  to->passing.variance;
	return gain(from, to) > deviations * sqrt(fmax(variance, 0));
}

/* Neither a step, nor a cache that has filled or is slowing down, does this. */
static bool rises_throughout(const struct level *first, const struct level *last, double usual_pace)
{
	ptrdiff_t length = last - first;
	for (int i = 0; i < STRETCHES; i++) {
		const struct level *from = first + length * i / STRETCHES;
		const struct level *to = first + length * (i + 1) / STRETCHES;
		if (!gains_beyond_noise(from, to, STRETCH_DEVIATIONS) ||
		    pace(from, to) < LEAST_PACE * usual_pace)
			return false;
	}
	/* It may have levelled off within the last stretch. */
	const struct level *lately = last - howmany(length, 2 * (ptrdiff_t)STRETCHES);
	return gains_beyond_noise(first, last, TOTAL_DEVIATIONS) &&
	       pace(lately, last) >= LEAST_PACE / 2 * usual_pace;
}

/* The last tooth of a sawtooth is a rise too, and so is a slight drift of a busy queue. */
static bool stands_out(const struct level *levels, size_t count, double rise)
{
	for (size_t i = 0; i < count; i++)
		if (levels[i].bytes - levels[i].floor > MOST_FALL * rise ||
		    levels[i].passing.bytes > MOST_PASSING * rise)
			return false;
	return true;
}

struct trend judge_trend(const struct period_sums *sums, size_t count, double period_usec)
{
	if (count < MOST_PERIODS / 2)
		return (struct trend){0};
	/* A child that leaks ends a moment before the recording does. */
	count--;
	struct level levels[MOST_PERIODS] = {0};
	find_levels(sums, count, period_usec, levels);
	const struct level *warm = &levels[count / FIFTHS], *last = &levels[count - 1];
	for (size_t start = 1; start <= LATEST_START; start++) {
		size_t period = count * start / FIFTHS;
		const struct level *first = &levels[period];
		if (rises_throughout(first, last, fmax(pace(first, last), pace(warm, last))) &&
		    stands_out(levels, count, gain(first, last)))
			return (struct trend){period, pace(first, last)};
	}
	return (struct trend){0};
}
