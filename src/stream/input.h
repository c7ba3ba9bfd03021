/*
 * Turns the bytes of a file into UTF-8 text, undoing gzip and UTF-16 where it finds them. It
 * waits for no more bytes than it needs, so a pipe is read as it is written.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <zlib.h>

/* Bytes that are appended at one end and used up at the other. */
struct queue {
	ARRAY(char) bytes;
	size_t used;
};

static inline char *queue_front(const struct queue *queue)
{
	return queue->bytes.items + queue->used;
}

static inline size_t queue_size(const struct queue *queue)
{
	return queue->bytes.count - queue->used;
}

enum encoding { ENCODING_UNDECIDED, ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

struct input {
	int fd;
	struct queue stored;  /* as it is in the file */
	struct queue encoded; /* after gzip */
	struct queue text;    /* for the caller */
	enum { PACKING_UNDECIDED, PACKING_NONE, PACKING_GZIP } packing;
	enum encoding encoding;
	z_stream gzip;
	bool file_ended;
	bool ended; /* no more text will come */
	bool cut;   /* gzip data stopped before its end */
};

void input_init(struct input *input, int fd);
void input_deinit(struct input *input);

/* Appends to the text, which may move, or else sets `ended`. */
bool input_fill(struct input *input, struct error *error);
