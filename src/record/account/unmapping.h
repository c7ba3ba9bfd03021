/*
 * munmap takes a range out of the address space at once, but its pages off the level over many
 * readings. Until that fall is over, absent pages seem to have moved, and released ones seem to be
 * new growth. All zeros is no unmapping.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct unmapping {
	/* Pages that have lately been taken to have moved. */
	int64_t first_move_usec;
	int64_t moved_bytes;
	int64_t move_usec; /* of the latest of them, or of the latest fall since */

	/* Released, and still part of the level. */
	int64_t lingering_bytes;
	int64_t lingering_usec; /* when that last changed */
	uint64_t lowest_level;	/* since then */
};

struct unmapping_reading {
	int64_t usec;
	uint64_t level;
	uint64_t tolerance_bytes;
};

void unmapping_note_move(struct unmapping *unmapping, int64_t usec, int64_t bytes);
/*
 * The level has fallen, and no absent page explains it. Returns whether that may be of the pages
 * that have moved since `first_move_usec`.
 */
bool unmapping_note_fall(struct unmapping *unmapping, int64_t usec);

/* Pages have been released ahead of the level by that much. */
void unmapping_note_release(struct unmapping *unmapping, struct unmapping_reading reading,
			    int64_t bytes);
/* At each reading. `fall_bytes` is what the level lacks, with the lingering bytes counted. */
void unmapping_follow_level(struct unmapping *unmapping, struct unmapping_reading reading,
			    int64_t fall_bytes);
