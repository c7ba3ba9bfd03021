/* Reads the streams that sprof records, an event at a time. See libsprof(3). */
#ifndef SPROF_H
#define SPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sprof_stream;
struct sprof_event;

/* Later versions only add to the end of each enumeration. */

enum sprof_kind {
	SPROF_SAMPLE = 1 << 0,	    /* equal samples of one thread */
	SPROF_MEMORY = 1 << 1,	    /* a new level of a process's resident memory */
	SPROF_GROWTH = 1 << 2,	    /* one stack's share of a rise in it */
	SPROF_ALLOCATION = 1 << 3,  /* a sampled allocation */
	SPROF_FREE = 1 << 4,	    /* the end of one */
	SPROF_TASK_SAMPLE = 1 << 5, /* equal samples of the tasks of one process */
	SPROF_TOUCH = 1 << 6,	    /* pages that one stack made resident */
	SPROF_RELEASE = 1 << 7	    /* such pages, as they were given back */
};

enum sprof_number_key {
	SPROF_START_UNIX_USEC, /* of the event's run */
	SPROF_INTERVAL_USEC,
	SPROF_TIME_USEC, /* since the start of the run */
	SPROF_END_USEC,
	SPROF_PID,
	SPROF_TID,
	SPROF_COUNT,
	SPROF_TRUNCATED,
	SPROF_BYTES,
	SPROF_ANONYMOUS_BYTES,
	SPROF_FILE_BYTES,
	SPROF_SHARED_BYTES,
	SPROF_ALLOCATION_ID,
	SPROF_SIZE,
	SPROF_CARRIED,
	SPROF_AT_EXIT,
	SPROF_QUEUED,	 /* 1 for a running sample whose thread was ready, but had no CPU */
	SPROF_ESTIMATED, /* 1 for resident memory whose stack is not that of a page fault */
	SPROF_AGE_USEC
};

enum sprof_text_key {
	SPROF_RUN_ID,
	SPROF_MODE,
	SPROF_HOST,
	SPROF_THREAD_NAME,
	SPROF_STATE,
	SPROF_SYSCALL,
	SPROF_ALLOCATOR,
	SPROF_WAITS_ON /* the file, peer, child or lock of a wait; or a task's reason */
};

enum sprof_frame_number_key {
	SPROF_LINE,
	SPROF_END_LINE,
	SPROF_COLUMN,
	SPROF_END_COLUMN,
	SPROF_INLINED
};

enum sprof_frame_text_key {
	SPROF_FUNCTION,
	SPROF_PATH,
	SPROF_MODULE,
	SPROF_BUILD_ID,
	SPROF_LANGUAGE
};

/* "-" is standard input. Returns NULL and sets errno if the file cannot be opened. */
struct sprof_stream *sprof_open(const char *path);
/* The same for a descriptor, which stays the caller's to close. The name is for messages. */
struct sprof_stream *sprof_open_fd(int fd, const char *name);
/* Accepts NULL. */
void sprof_close(struct sprof_stream *stream);

/* Without a handler, warnings are dropped. */
void sprof_on_warning(struct sprof_stream *stream,
		      void (*handler)(void *context, const char *message), void *context);

/*
 * The next event of any of these kinds, or NULL at the end and after an error. An event and its
 * texts last until the next call.
 */
const struct sprof_event *sprof_next(struct sprof_stream *stream, unsigned kinds);
/* What stopped the stream, with file and line, or NULL. */
const char *sprof_error(const struct sprof_stream *stream);

/* What is unknown, or does not apply to an event, is -1 or NULL. */
enum sprof_kind sprof_kind_of(const struct sprof_event *event);
int64_t sprof_number(const struct sprof_event *event, enum sprof_number_key key);
const char *sprof_text(const struct sprof_event *event, enum sprof_text_key key);
const char *sprof_label(const struct sprof_event *event, const char *key);

/* Frame 0 is the leaf. An event with no stack has depth 0. */
size_t sprof_depth(const struct sprof_event *event);
int64_t sprof_frame_number(const struct sprof_event *event, size_t frame,
			   enum sprof_frame_number_key key);
const char *sprof_frame_text(const struct sprof_event *event, size_t frame,
			     enum sprof_frame_text_key key);

#ifdef __cplusplus
}
#endif

#endif
