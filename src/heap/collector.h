/* The channels of a recording: one for a command, and one for each process that offers its own. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "heap/channel_reader.h"
#include "heap/cpu_follower.h"

/* At first only the first two are set. */
struct collector {
	uint64_t interval_bytes;
	bool follows_children;
	ARRAY(struct channel_reader *) readers;
	struct cpu_follower follower;
};

void collector_deinit(struct collector *collector);

/* Makes the System V segment that a command finds by its key. */
struct channel_reader *collector_add_segment(struct collector *collector, struct error *error);
/* Makes a channel of the memory file that a shim has offered. Returns NULL with errno set. */
struct channel_reader *collector_add_offer(struct collector *collector, int fd, bool is_attached);
/* Returns NULL if there is none. */
struct channel_reader *collector_find(const struct collector *collector, uint64_t key);
/* The channel that the text of a /proc/PID/maps shows, or NULL. */
struct channel_reader *collector_find_mapped(const struct collector *collector, const char *maps);
void collector_remove(struct collector *collector, size_t index);

/* Sleeps until a sender wakes the collector, or until the deadline. */
void collector_wait(struct collector *collector, int64_t deadline_nsec);
