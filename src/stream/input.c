#include "stream/input.h"

#include "base/alloc.h"
#include "base/utf8.h"
#include "stream/format.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_SIZE = 64 * 1024, UTF16_UNIT_BYTES = 2 };

static const char gzip_magic[] = {'\x1f', '\x8b', Z_DEFLATED};

/* Returns room for `size` more bytes; the caller counts those that it stores. */
static char *queue_room(struct queue *queue, size_t size)
{
	if (queue->used > 0) {
		memmove(queue->bytes.items, queue_front(queue), queue_size(queue));
		queue->bytes.count -= queue->used;
		queue->used = 0;
	}
	array_reserve(&queue->bytes, queue->bytes.count + size);
	return queue->bytes.items + queue->bytes.count;
}

static void queue_move(struct queue *from, struct queue *to)
{
	size_t size = queue_size(from);
	memcpy(queue_room(to, size), queue_front(from), size);
	to->bytes.count += size;
	from->used += size;
}

static bool queue_starts_with(const struct queue *queue, const char *bytes, size_t size)
{
	return queue_size(queue) >= size && memcmp(queue_front(queue), bytes, size) == 0;
}

void input_init(struct input *input, int fd)
{
	*input = (struct input){.fd = fd};
	if (inflateInit2(&input->gzip, GZIP_WINDOW_BITS) != Z_OK)
		out_of_memory();
	queue_room(&input->stored, CHUNK_SIZE);
	queue_room(&input->encoded, CHUNK_SIZE);
	queue_room(&input->text, CHUNK_SIZE);
}

void input_deinit(struct input *input)
{
	inflateEnd(&input->gzip);
	if (input->encoding == ENCODING_UTF16)
		iconv_close(input->utf16);
	array_deinit(&input->stored.bytes);
	array_deinit(&input->encoded.bytes);
	array_deinit(&input->text.bytes);
}

/* Reads until `wanted` bytes are at hand or the file ends. */
static bool read_stored(struct input *input, size_t wanted, struct error *error)
{
	while (queue_size(&input->stored) < wanted && !input->file_ended) {
		ssize_t size = read(input->fd, queue_room(&input->stored, CHUNK_SIZE), CHUNK_SIZE);
		if (size > 0)
			input->stored.bytes.count += (size_t)size;
		else if (size == 0)
			input->file_ended = true;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
		else if (errno != EINTR)
			return error_set_errno(error, "cannot read it");
	}
	return true;
}

/* Runs again after each gzip member, since files may be joined with cat. */
static bool choose_compression(struct input *input, struct error *error)
{
	if (!read_stored(input, sizeof gzip_magic, error))
		return false;
	bool is_gzip = queue_starts_with(&input->stored, gzip_magic, sizeof gzip_magic);
	input->compression = is_gzip ? COMPRESSION_GZIP : COMPRESSION_NONE;
	inflateReset(&input->gzip);
	return true;
}

/*
 * Handles an error from inflate. A killed writer's member stops between two deflate blocks. If a
 * gzip file was appended to it, inflate has just refused the first byte of that file's header, and
 * reading resumes there.
 */
static bool resume_after_cut(struct input *input, struct error *error)
{
	const char *cause = input->gzip.msg ? input->gzip.msg : "unknown cause";
	input->stored.used -= input->stored.used > 0;
	if (!read_stored(input, sizeof gzip_magic, error))
		return false;
	if (input->gzip.total_in <= sizeof gzip_magic ||
	    !queue_starts_with(&input->stored, gzip_magic, sizeof gzip_magic))
		return error_set(error, "its gzip data is damaged (%s); copy the file again",
				 cause);
	input->cut = true;
	input->compression = COMPRESSION_UNDECIDED;
	return true;
}

static bool inflate_some(struct input *input, struct error *error)
{
	z_stream *gzip = &input->gzip;
	gzip->next_in = (unsigned char *)queue_front(&input->stored);
	gzip->avail_in = (unsigned)queue_size(&input->stored);
	gzip->next_out = (unsigned char *)queue_room(&input->encoded, CHUNK_SIZE);
	gzip->avail_out = CHUNK_SIZE;
	int status = inflate(gzip, Z_SYNC_FLUSH);
	input->stored.used = input->stored.bytes.count - gzip->avail_in;
	input->encoded.bytes.count += CHUNK_SIZE - gzip->avail_out;

	switch (status) {
	case Z_OK:
		return true;
	case Z_STREAM_END:
		input->compression = COMPRESSION_UNDECIDED;
		return true;
	case Z_BUF_ERROR:
		if (input->file_ended)
			input->cut = input->ended = true;
		return read_stored(input, 1, error);
	default:
		return resume_after_cut(input, error);
	}
}

static bool decompress(struct input *input, struct error *error)
{
	if (input->compression == COMPRESSION_UNDECIDED)
		return choose_compression(input, error);
	if (input->compression == COMPRESSION_GZIP)
		return inflate_some(input, error);
	if (!read_stored(input, 1, error))
		return false;
	input->ended = queue_size(&input->stored) == 0;
	queue_move(&input->stored, &input->encoded);
	return true;
}

/*
 * iconv's name for the form of UTF-16, or NULL for UTF-8. The byte-order mark tells, or else the
 * zero byte that goes with an ASCII character.
 */
static const char *utf16_form(const struct queue *queue)
{
	const char *bytes = queue_front(queue);
	if (queue_size(queue) < UTF16_UNIT_BYTES)
		return NULL;
	if (queue_starts_with(queue, "\xff\xfe", 2) || (bytes[0] && !bytes[1]))
		return "UTF-16LE";
	if (queue_starts_with(queue, "\xfe\xff", 2) || (!bytes[0] && bytes[1]))
		return "UTF-16BE";
	return NULL;
}

static bool choose_encoding(struct input *input, struct error *error)
{
	const char *form = utf16_form(&input->encoded);
	if (form && (input->utf16 = iconv_open("UTF-8", form)) == (iconv_t)-1)
		return error_set(error,
				 "this system's iconv cannot decode %s; save the file as UTF-8",
				 form);
	input->encoding = form ? ENCODING_UTF16 : ENCODING_UTF8;
	return true;
}

/* A lone surrogate becomes U+FFFD. An unfinished character stays queued until its rest comes. */
static void decode_utf16(struct input *input)
{
	size_t left = queue_size(&input->encoded), room = left / UTF16_UNIT_BYTES * UTF8_MAX_BYTES;
	char *from = queue_front(&input->encoded), *to = queue_room(&input->text, room);
	while (iconv(input->utf16, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ) {
		size_t size = utf8_write(UNICODE_REPLACEMENT, to);
		to += size;
		room -= size;
		from += UTF16_UNIT_BYTES;
		left -= UTF16_UNIT_BYTES;
	}
	input->encoded.used = input->encoded.bytes.count - left;
	input->text.bytes.count = (size_t)(to - input->text.bytes.items);
}

static bool decode(struct input *input, struct error *error)
{
	if (input->encoding == ENCODING_UNDECIDED) {
		if (queue_size(&input->encoded) < UTF16_UNIT_BYTES && !input->ended)
			return true;
		if (!choose_encoding(input, error))
			return false;
	}
	if (input->encoding == ENCODING_UTF8)
		queue_move(&input->encoded, &input->text);
	else
		decode_utf16(input);
	return true;
}

bool input_fill(struct input *input, struct error *error)
{
	size_t before = queue_size(&input->text);
	while (queue_size(&input->text) == before && !input->ended)
		if (!decompress(input, error) || !decode(input, error))
			return false;
	return true;
}
