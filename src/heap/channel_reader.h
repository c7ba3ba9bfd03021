/* sprof's end of one channel: it hands out checked copies of what the shims send. */
#pragma once

#include "heap/channel.h"

struct channel_settings {
	uint64_t interval_bytes;
	bool follows_children;
	int64_t patience_nsec;
};

struct channel_reader {
	struct channel *channel;
	uint64_t key;
	uint64_t tail;
	int64_t blocked_since_nsec; /* at a message that was begun and not finished; or 0 */
	uint64_t drops_taken;
	uint64_t rejected;
	uint64_t inode; /* these two as /proc/PID/maps shows them */
	const char *path;
	int64_t used_nsec; /* when a process was last known to have it */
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

/* Takes over the mapping of a new channel, and writes only to its first page. */
void reader_init(struct channel_reader *reader, struct channel *channel, uint64_t key,
		 const struct channel_settings *settings);
void reader_deinit(struct channel_reader *reader);
/* Tells the shims to stop, and wakes those that wait. Deinit does so too. */
void reader_stop(struct channel_reader *reader);

bool reader_has_message(const struct channel_reader *reader);
/* Just past the last message that has been begun. */
uint64_t reader_end(const struct channel_reader *reader);
/* Just past the last message of this process that is still queued; 0 if there is none. */
uint64_t reader_end_of_process(const struct channel_reader *reader, uint64_t process);

/*
 * Gets the oldest message, if its ticket is below `end`; reader_release must follow. A message
 * that is still being written blocks the queue until it times out, unless `skip_unfinished` is set.
 */
bool reader_next(struct channel_reader *reader, uint64_t end, bool skip_unfinished,
		 struct received_message *received);
/* Whether the sender is still waiting inside the shim, so that its stack cannot change. */
bool reader_holds(const struct channel_reader *reader, const struct received_message *received);
void reader_release(struct channel_reader *reader, const struct received_message *received);

/* Says whether a copy of the stack is enough for this process, so that it need not wait. */
void reader_set_native(struct channel_reader *reader, uint64_t process, bool native);
/* Releases the thread copies and the native entry of a process that has ended. */
void reader_forget_process(struct channel_reader *reader, uint64_t process);

/* Whether the text of a /proc/PID/maps shows the channel. */
bool reader_is_mapped(const struct channel_reader *reader, const char *maps);
/* Whether a sender has ever timed out waiting for sprof. */
bool reader_has_stalled(const struct channel_reader *reader);
/* The messages lost since the previous call. */
uint64_t reader_take_drops(struct channel_reader *reader);
