#include "record/writer/allowance.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

#define WRITER_SHARE (1.0 / 3)
/* Writing to a file takes about this long. */
#define USUAL_UNIT_NSEC 120.0
/* No slower speed is believed, so a reader that stalls costs an ordinary profile nothing. */
#define SLOWEST_UNIT_NSEC 500.0
/* However short the windows are, a burst may bring the work of this much time. */
#define LEAST_BURST_NSEC NSEC_PER_SEC
/* Each such overdraft doubles the thinning, which so settles where the level stays the same. */
#define DOUBLING_NSEC (8.0 * NSEC_PER_MSEC)

/* Work that cannot be shed must not run up a debt without end. */
enum { MOST_DOUBLINGS = 32 };

void allowance_init(struct allowance *allowance, int64_t window_nsec, int64_t now_nsec)
{
	*allowance = (struct allowance){
		.burst_nsec = (double)MAX(window_nsec, LEAST_BURST_NSEC) * WRITER_SHARE,
		.unit_nsec = USUAL_UNIT_NSEC,
		.drained_at_nsec = now_nsec,
	};
}

void allowance_advance(struct allowance *allowance, int64_t now_nsec, double unit_nsec)
{
	double drained_nsec = (double)(now_nsec - allowance->drained_at_nsec) * WRITER_SHARE;
	/* A writer of unknown speed gets the usual burst, but is otherwise taken for the slowest.
	 */
	if (unit_nsec > 0)
		allowance->unit_nsec = MIN(unit_nsec, SLOWEST_UNIT_NSEC);
	else
		drained_nsec *= USUAL_UNIT_NSEC / SLOWEST_UNIT_NSEC;
	allowance->level_nsec = MAX(allowance->level_nsec - drained_nsec, 0);
	allowance->drained_at_nsec = now_nsec;
}

void allowance_spend(struct allowance *allowance, uint64_t work)
{
	allowance->level_nsec = MIN(allowance->level_nsec + (double)work * allowance->unit_nsec,
				    allowance->burst_nsec + MOST_DOUBLINGS * DOUBLING_NSEC);
}

double allowance_thinning(const struct allowance *allowance)
{
	return allowance_is_spent(allowance)
		       ? exp2((allowance->level_nsec - allowance->burst_nsec) / DOUBLING_NSEC)
		       : 1;
}
