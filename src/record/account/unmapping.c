#include "record/account/unmapping.h"

#include "base/clock.h"

#include <sys/param.h>

/* On a crowded CPU the thread is preempted in the call. */
#define LONGEST_PAUSE_USEC (200 * USEC_PER_MSEC)

static bool has_recent_moves(const struct unmapping *unmapping, int64_t usec)
{
	return unmapping->moved_bytes > 0 && usec - unmapping->move_usec <= LONGEST_PAUSE_USEC;
}

void unmapping_note_move(struct unmapping *unmapping, int64_t usec, int64_t bytes)
{
	if (!has_recent_moves(unmapping, usec)) {
		unmapping->first_move_usec = usec;
		unmapping->moved_bytes = 0;
	}
	unmapping->moved_bytes += bytes;
	unmapping->move_usec = usec;
}

bool unmapping_note_fall(struct unmapping *unmapping, int64_t usec)
{
	if (!has_recent_moves(unmapping, usec))
		return false;
	unmapping->move_usec = usec;
	return true;
}

static void change_lingering(struct unmapping *unmapping, struct unmapping_reading reading,
			     int64_t bytes)
{
	unmapping->lingering_bytes += bytes;
	unmapping->lingering_usec = reading.usec;
	unmapping->lowest_level = reading.level;
}

void unmapping_note_release(struct unmapping *unmapping, struct unmapping_reading reading,
			    int64_t bytes)
{
	if (bytes > 2 * (int64_t)reading.tolerance_bytes)
		change_lingering(unmapping, reading, bytes);
}

/* What still lingers when the fall is over is growth that it had hidden. */
void unmapping_follow_level(struct unmapping *unmapping, struct unmapping_reading reading,
			    int64_t fall_bytes)
{
	if (fall_bytes > 0 && reading.level < unmapping->lowest_level)
		change_lingering(unmapping, reading, -MIN(fall_bytes, unmapping->lingering_bytes));
	else if (reading.level > unmapping->lowest_level + reading.tolerance_bytes ||
		 reading.usec - unmapping->lingering_usec > LONGEST_PAUSE_USEC)
		unmapping->lingering_bytes = 0;
}
