#include "record/account/fault_pace.h"

#include "base/clock.h"
#include "base/macros.h"

#include <sys/param.h>

/* For how long faults are remembered. */
#define RATE_MEMORY_NSEC (250 * NSEC_PER_MSEC)
#define BURST_MEMORY_NSEC (500 * NSEC_PER_MSEC)
#define USUAL_READING_NSEC (10 * NSEC_PER_MSEC)
#define SUSPECT_GAIN 0.2

enum {
	/* Every fault is sampled from below the first of these until above the second. */
	START_OF_EVERY_FAULT = 2,
	END_OF_EVERY_FAULT = 4,
	/* Smaller primes divide the length of too many loops, and leave too few to choose from. */
	SHORTEST_PERIOD = 7,
	LEAST_LONGEST_PERIOD = 23,
	LONGEST_WANTED_PERIOD = 1 << 16,
	BACKUP_FACTOR = 8,
	SHORTEST_BACKUP_PERIOD = 100,
	LONGEST_PERIOD_WITH_BACKUP = 200,
};

/* How many of the samples with these ages have the stack. The latest has the age 1. */
static double share_of(const struct fault_pace *pace, const void *stack, size_t first, size_t count)
{
	size_t found = 0;
	for (size_t age = first; age < first + count; age++)
		found += pace->stacks[(pace->all_samples - age) % COUNT_OF(pace->stacks)] == stack;
	return (double)found / (double)count;
}

/* A stack that is much more common than with earlier periods is a sign of a loop of this length. */
static bool has_jumped_in_share(const struct fault_pace *pace)
{
	for (size_t age = 1; age <= COMPARED_SAMPLES; age++) {
		const void *stack =
			pace->stacks[(pace->all_samples - age) % COUNT_OF(pace->stacks)];
		if (share_of(pace, stack, 1, COMPARED_SAMPLES) >
		    share_of(pace, stack, 1 + COMPARED_SAMPLES, EARLIER_SAMPLES) + SUSPECT_GAIN)
			return true;
	}
	return false;
}

void fault_pace_note(struct fault_pace *pace, uint64_t faults, const void *stack)
{
	pace->new_faults += faults;
	pace->stacks[pace->all_samples++ % COUNT_OF(pace->stacks)] = stack;
	if (++pace->samples == COMPARED_SAMPLES && pace->all_samples >= COUNT_OF(pace->stacks))
		pace->keeps_step = has_jumped_in_share(pace);
}

static double faded(double amount, int64_t elapsed_nsec, int64_t memory_nsec)
{
	return amount * (double)memory_nsec / (double)(memory_nsec + elapsed_nsec);
}

bool fault_pace_advance(struct fault_pace *pace, uint64_t period, int64_t elapsed_nsec,
			const struct fault_budget *budget)
{
	double faults = (double)pace->new_faults;
	pace->new_faults = 0;
	pace->recent_faults = faded(pace->recent_faults + faults, elapsed_nsec, RATE_MEMORY_NSEC);
	/* One sample alone is no sign of a burst, and nor is what a late reading finds. */
	double burst = (faults - (double)period) * USUAL_READING_NSEC /
		       (double)MAX(elapsed_nsec, USUAL_READING_NSEC);
	pace->largest_burst =
		MAX(faded(pace->largest_burst, elapsed_nsec, BURST_MEMORY_NSEC), burst);

	double per_sec = pace->recent_faults * NSEC_PER_SEC / RATE_MEMORY_NSEC;
	double wanted = MAX(per_sec / budget->samples_per_sec,
			    pace->largest_burst / budget->samples_at_once);
	pace->wanted_period = MIN(wanted, LONGEST_WANTED_PERIOD);
	if (period == 1)
		return wanted > END_OF_EVERY_FAULT;
	return wanted < START_OF_EVERY_FAULT || pace->wanted_period > 2 * (double)period ||
	       MAX(3 * wanted, LEAST_LONGEST_PERIOD) < (double)period ||
	       pace->samples >= budget->samples_per_period || pace->keeps_step;
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

/* Each range that this is given has two primes or more. */
static uint64_t random_prime(uint64_t least, uint64_t most, uint64_t other_than,
			     struct random *random)
{
	for (;;) {
		uint64_t number = least + random_below(random, most - least + 1);
		if (number != other_than && is_prime(number))
			return number;
	}
}

uint64_t fault_pace_choose(struct fault_pace *pace, uint64_t old_period, struct random *random)
{
	pace->samples = 0;
	pace->keeps_step = false;
	if (pace->wanted_period < START_OF_EVERY_FAULT)
		return 1;
	uint64_t wanted = (uint64_t)pace->wanted_period;
	return random_prime(MAX(wanted * 3 / 4, SHORTEST_PERIOD),
			    MAX(wanted * 3 / 2, LEAST_LONGEST_PERIOD), old_period, random);
}

uint64_t fault_pace_backup_period(uint64_t period, struct random *random)
{
	uint64_t least = MAX(period * BACKUP_FACTOR, SHORTEST_BACKUP_PERIOD);
	return period > LONGEST_PERIOD_WITH_BACKUP ? 0
						   : random_prime(least, least * 3 / 2, 0, random);
}
