#include "heap/companion.h"

#include "base/clock.h"

#define STREAK_GAP_NSEC (20 * NSEC_PER_MSEC)

enum { STREAK_TO_PIN = 4 };

static void pin(struct companion *companion)
{
	cpu_set_t *usual = &companion->usual_cpus, one;
	CPU_ZERO(&one);
	CPU_SET(companion->cpu, &one);
	companion->is_pinned = sched_getaffinity(0, sizeof *usual, usual) == 0 &&
			       CPU_ISSET(companion->cpu, usual) &&
			       sched_setaffinity(0, sizeof one, &one) == 0;
}

static void end_streak(struct companion *companion)
{
	if (companion->is_pinned)
		sched_setaffinity(0, sizeof companion->usual_cpus, &companion->usual_cpus);
	companion->is_pinned = false;
	companion->streak = 0;
}

void companion_review(struct companion *companion, int64_t nsec)
{
	if (nsec - companion->latest_nsec > STREAK_GAP_NSEC)
		end_streak(companion);
}

void companion_note_wait(struct companion *companion, unsigned cpu, int64_t nsec)
{
	companion_review(companion, nsec);
	if (cpu != companion->cpu)
		end_streak(companion);
	companion->cpu = cpu;
	companion->latest_nsec = nsec;
	if (++companion->streak == STREAK_TO_PIN)
		pin(companion);
}
