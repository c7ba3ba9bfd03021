#include "record/source/history.h"

#include "base/clock.h"

#include <sys/param.h>

#define DEEP_NSEC (10 * NSEC_PER_SEC)
#define RINGLESS_NSEC (20 * NSEC_PER_MSEC)
#define UNHOLDABLE_NSEC NSEC_PER_SEC

/* The rate of switches is taken over this many intervals of CPU time, or this many switches. */
enum { PERIOD_INTERVALS = 16, PERIOD_TIMESLICES = 32 };
/* A running thread's CPU time moves only at the kernel's ticks. */
#define SHORTEST_INTERVAL_NSEC NSEC_PER_MSEC

/* At longer ones, a shot costs sprof far more than a periodic event's switches cost a thread. */
#define LONGEST_INTERVAL_NSEC (2 * NSEC_PER_MSEC)

#define LONG_TIMESLICE_NSEC (200 * NSEC_PER_USEC)

/* Each pair of limits is for leaving the periodic event, and for taking it up. */
enum {
	/* With about two switches in an interval, both kinds of event cost the same. */
	MOST_SWITCHES_IN_2_INTERVALS = 6,
	FEW_SWITCHES_IN_2_INTERVALS = 3,
	/* A thread that is seldom on a CPU when a tick looks would get too few samples. */
	LEAST_QUEUED_PER_CPU_TIME = 8,
	MUCH_QUEUED_PER_CPU_TIME = 16,
};

/* By these two, kernel entries draw at most about one sample in 100 from the code around them. */
enum { HOLDS_PER_CALL = 100 };
#define LEAST_NSEC_PER_FAULT (400 * NSEC_PER_USEC)

enum { MOST_SAMPLES_PER_EXIT = 32, MOST_ALTERNATING_SAMPLES = 256 };

enum {
	/* Stops begin when more than one sample in about this many is withheld. */
	KERNEL_SCORE = 16,
	/* A score of 0 starts halfway, since nothing yet speaks for the thread. */
	FIRST_SCORE = KERNEL_SCORE / 2,
	FEWEST_STOPS = 16,
	MOST_STOPS = 512,
};

void history_note_schedstat(struct thread_history *history, const struct schedstat *now,
			    int64_t interval_nsec)
{
	struct schedstat *start = &history->period_start;
	if (start->timeslices == 0 || now->cpu_nsec < start->cpu_nsec)
		*start = *now;
	int64_t cpu_nsec = now->cpu_nsec - start->cpu_nsec;
	int64_t queued_nsec = MAX(now->queued_nsec - start->queued_nsec, 0);
	int64_t switches = now->timeslices - start->timeslices;
	if (cpu_nsec == 0 ||
	    (switches < PERIOD_TIMESLICES &&
	     cpu_nsec / PERIOD_INTERVALS < MAX(interval_nsec, SHORTEST_INTERVAL_NSEC)))
		return;

	bool was_suited = history->suits_periodic_event;
	int most_switches = was_suited ? MOST_SWITCHES_IN_2_INTERVALS : FEW_SWITCHES_IN_2_INTERVALS;
	int least_queued = was_suited ? LEAST_QUEUED_PER_CPU_TIME : MUCH_QUEUED_PER_CPU_TIME;
	bool switches_seldom = 2 * switches <=
			       most_switches * cpu_nsec / MIN(interval_nsec, LONGEST_INTERVAL_NSEC);
	history->suits_periodic_event = switches_seldom || queued_nsec / cpu_nsec >= least_queued;
	history->has_long_timeslices =
		switches_seldom || switches * LONG_TIMESLICE_NSEC <= cpu_nsec;
	/* Up to half of the looks at a thread may find it queued. */
	int64_t looked_percent = MIN(100, 200 * cpu_nsec / (cpu_nsec + queued_nsec) + 1);
	history->skipped_percent = switches_seldom ? 0 : (unsigned)(100 - looked_percent);
	*start = *now;
}

/* A periodic event would go on sampling when the runtime's code is entered again. */
static void forget_switches(struct thread_history *history)
{
	history->suits_periodic_event = false;
	history->period_start = (struct schedstat){0};
}

void history_set_followed(struct thread_history *history, bool is_followed)
{
	history->is_followed = is_followed;
}

void history_set_beside(struct thread_history *history, bool is_beside)
{
	history->was_beside = is_beside;
}

/* The first exits count for little, since every interpreter has some as it starts. */
static void note_exit_from_runtime(struct thread_history *history)
{
	history->samples_per_exit = MIN(2 * history->samples_per_exit + 1, MOST_SAMPLES_PER_EXIT);
	history->alternating_samples = MIN(history->alternating_samples + history->samples_per_exit,
					   MOST_ALTERNATING_SAMPLES);
}

void history_note_runtime_frames(struct thread_history *history, bool has_frames)
{
	if (history->has_runtime_frames != has_frames)
		forget_switches(history);
	if (history->has_runtime_frames && !has_frames)
		note_exit_from_runtime(history);
	else if (history->alternating_samples > 0)
		history->alternating_samples--;
	history->has_runtime_frames = has_frames;
}

bool history_alternates_often(const struct thread_history *history)
{
	return history->alternating_samples == MOST_ALTERNATING_SAMPLES;
}

void history_note_large_stack(struct thread_history *history)
{
	history->has_large_stack = true;
}

void history_note_deep_stack(struct thread_history *history, int64_t now_nsec)
{
	history->deep_until_nsec = now_nsec + DEEP_NSEC;
}

void history_note_refused_ring(struct thread_history *history, int64_t now_nsec)
{
	history->ringless_until_nsec = now_nsec + RINGLESS_NSEC;
}

void history_note_queued(struct thread_history *history, const struct schedstat *before)
{
	history->queued_timeslices = before->timeslices;
}

bool history_is_queued(const struct thread_history *history, const struct schedstat *now)
{
	return now->timeslices > 0 && now->timeslices == history->queued_timeslices;
}

bool history_skips_tick(const struct thread_history *history, struct random *random)
{
	return random_below(random, 100) < history->skipped_percent;
}

void history_note_faults(struct thread_history *history, int64_t minor_faults, int64_t now_nsec)
{
	int64_t faults = minor_faults - history->minor_faults;
	if (faults > (now_nsec - history->faults_nsec) / LEAST_NSEC_PER_FAULT)
		history->holds_among_entries = MAX(history->holds_among_entries, 1);
	history->minor_faults = minor_faults;
	history->faults_nsec = now_nsec;
}

void history_note_held_in_call(struct thread_history *history)
{
	history->holds_among_entries = HOLDS_PER_CALL;
}

bool history_enters_kernel_often(const struct thread_history *history)
{
	return history->holds_among_entries > 0;
}

void history_note_hold(struct thread_history *history)
{
	history->failed_holds = 0;
	history->holds_among_entries -= history->holds_among_entries > 0;
}

bool history_note_failed_hold(struct thread_history *history, unsigned limit, int64_t now_nsec)
{
	if (++history->failed_holds < limit)
		return false;
	/* Until one succeeds, a single failure is enough from now on. */
	history->unholdable_until_nsec = now_nsec + UNHOLDABLE_NSEC;
	return true;
}

void history_note_user_time(struct thread_history *history)
{
	if (history->kernel_score > -FIRST_SCORE)
		history->kernel_score--;
	else if (history->stops_next_time > 0)
		history->stops_next_time--;
}

bool history_note_kernel_time(struct thread_history *history)
{
	history->has_kernel_time = true;
	history->kernel_score += KERNEL_SCORE;
	if (FIRST_SCORE + history->kernel_score <= KERNEL_SCORE)
		return false;
	history->kernel_score = 0;
	return true;
}

void history_begin_stops(struct thread_history *history)
{
	history->stops_left = MAX(history->stops_next_time, FEWEST_STOPS);
	history->stops_next_time = MIN(2 * history->stops_left, MOST_STOPS);
}

void history_note_stop(struct thread_history *history)
{
	/* Stops are switches too, and a one-shot event tells sooner where the thread is. */
	if (history->stops_left > 0 && --history->stops_left == 0)
		forget_switches(history);
}
