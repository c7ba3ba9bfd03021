/* sprof's end of the channel: it hands out checked copies of what the shims send. */
#pragma once

#include "base/error.h"
#include "heap/channel.h"
#include "heap/cpu_follower.h"

struct collector {
	struct channel *channel;
	uint64_t key;
	uint64_t tail;
	int64_t blocked_since_nsec; /* at a message that was begun and not finished; or 0 */
	uint64_t drops_taken;
	uint64_t rejected;
	struct cpu_follower follower;
};

struct received_message {
	struct message message;
	uint64_t ticket;
	/* The rest is set if the message has a thread copy. */
	struct registers registers;
	const void *stack;
	size_t stack_size;
	bool was_held;
	unsigned cpu;
};

bool collector_init(struct collector *collector, uint64_t interval_bytes, bool follows_children,
		    struct error *error);
void collector_deinit(struct collector *collector);
/* Tells the shims to stop, and wakes those that wait. Deinit does so too. */
void collector_stop(struct collector *collector);

/* Sleeps until a sender wakes the collector, or until the deadline. */
void collector_wait(struct collector *collector, int64_t deadline_nsec);

/* Just past the last message that has been begun. */
uint64_t collector_end(const struct collector *collector);
/* Just past the last message of this process that is still queued; 0 if there is none. */
uint64_t collector_end_of_process(const struct collector *collector, uint64_t process);

/*
 * Gets the oldest message, if its ticket is below `end`; collector_release must follow. A message
 * that is still being written blocks the queue until it times out, unless `skip_unfinished` is set.
 */
bool collector_next(struct collector *collector, uint64_t end, bool skip_unfinished,
		    struct received_message *received);
/* Whether the sender is still waiting inside the shim, so that its stack cannot change. */
bool collector_holds(const struct collector *collector, const struct received_message *received);
void collector_release(struct collector *collector, const struct received_message *received);

/* Says whether a copy of the stack is enough for this process, so that it need not wait. */
void collector_set_native(struct collector *collector, uint64_t process, bool native);
/* Releases the thread copies and the native entry of a process that has ended. */
void collector_forget_process(struct collector *collector, uint64_t process);

/* Whether the text of a /proc/PID/maps shows the channel. */
bool collector_is_mapped(const struct collector *collector, const char *maps);
/* Whether a sender has ever timed out waiting for the collector. */
bool collector_has_stalled(const struct collector *collector);
/* The messages lost since the previous call. */
uint64_t collector_take_drops(struct collector *collector);
