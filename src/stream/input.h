/*
 * Turns the bytes of a file into UTF-8 text, undoing gzip and UTF-16 where it finds them. It
 * waits for no more bytes than it needs, so a pipe is read as it is written.
 *
 * zlib parses and checks each gzip member. Its gzread is not used, as that waits for a full
 * buffer, drops plain text that follows a member, and stops at a member that was cut short.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <iconv.h>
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

struct input {
	int fd;
	struct queue stored;  /* as it is in the file */
	struct queue encoded; /* after gzip */
	struct queue text;    /* for the caller */
	enum { COMPRESSION_UNDECIDED, COMPRESSION_NONE, COMPRESSION_GZIP } compression;
	z_stream gzip;
	enum { ENCODING_UNDECIDED, ENCODING_UTF8, ENCODING_UTF16 } encoding;
	iconv_t utf16;
	bool file_ended;
	bool ended; /* no more text will come */
	bool cut;   /* gzip data stopped before its end */
};

void input_init(struct input *input, int fd);
void input_deinit(struct input *input);

/* Appends to the text, which may move, or else sets `ended`. */
bool input_fill(struct input *input, struct error *error);
