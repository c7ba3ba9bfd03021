#include "heap/cpu_follower.h"

#include "base/clock.h"

#define STREAK_GAP_NSEC (20 * NSEC_PER_MSEC)

enum { STREAK_TO_PIN = 4 };

static void pin(struct cpu_follower *follower)
{
	cpu_set_t *usual = &follower->usual_cpus, one;
	CPU_ZERO(&one);
	CPU_SET(follower->cpu, &one);
	follower->is_pinned = sched_getaffinity(0, sizeof *usual, usual) == 0 &&
			      CPU_ISSET(follower->cpu, usual) &&
			      sched_setaffinity(0, sizeof one, &one) == 0;
}

static void end_streak(struct cpu_follower *follower)
{
	if (follower->is_pinned)
		sched_setaffinity(0, sizeof follower->usual_cpus, &follower->usual_cpus);
	follower->is_pinned = false;
	follower->streak = 0;
}

void cpu_follower_expire(struct cpu_follower *follower, int64_t nsec)
{
	if (nsec - follower->latest_nsec > STREAK_GAP_NSEC)
		end_streak(follower);
}

void cpu_follower_note_wait(struct cpu_follower *follower, unsigned cpu, int64_t nsec)
{
	cpu_follower_expire(follower, nsec);
	if (cpu != follower->cpu)
		end_streak(follower);
	follower->cpu = cpu;
	follower->latest_nsec = nsec;
	if (++follower->streak == STREAK_TO_PIN)
		pin(follower);
}
