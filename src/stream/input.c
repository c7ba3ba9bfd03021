#include "stream/input.h"

#include "base/utf8.h"
#include "stream/format.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
	CHUNK_SIZE = 64 * 1024,
	HIGH_SURROGATE = 0xd800,
	LOW_SURROGATE = 0xdc00,
	SURROGATE_BITS = 10,
	FIRST_PAIRED = 0x10000,
};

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
	queue_room(&input->stored, CHUNK_SIZE);
	queue_room(&input->encoded, CHUNK_SIZE);
	queue_room(&input->text, CHUNK_SIZE);
}

void input_deinit(struct input *input)
{
	inflateEnd(&input->gzip);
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

/* Done again after each gzip member, since files are joined with cat. */
static bool choose_packing(struct input *input, struct error *error)
{
	if (!read_stored(input, sizeof gzip_magic, error))
		return false;
	if (!queue_starts_with(&input->stored, gzip_magic, sizeof gzip_magic)) {
		input->packing = PACKING_NONE;
		return true;
	}
	input->packing = PACKING_GZIP;
	inflateEnd(&input->gzip);
	return inflateInit2(&input->gzip, GZIP_WINDOW_BITS) == Z_OK ||
	       error_set(error, "cannot decompress it: out of memory");
}

/*
 * A killed writer stops between two blocks. If another file was appended to that one, inflate
 * has just refused the first byte of its header as the start of a block.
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
	input->packing = PACKING_UNDECIDED;
	return true;
}

static bool unpack_gzip(struct input *input, struct error *error)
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
		input->packing = PACKING_UNDECIDED;
		return true;
	case Z_BUF_ERROR:
		if (input->file_ended)
			input->cut = input->ended = true;
		return read_stored(input, 1, error);
	default:
		return resume_after_cut(input, error);
	}
}

static bool unpack(struct input *input, struct error *error)
{
	if (input->packing == PACKING_UNDECIDED)
		return choose_packing(input, error);
	if (input->packing == PACKING_GZIP)
		return unpack_gzip(input, error);
	if (!read_stored(input, 1, error))
		return false;
	input->ended = queue_size(&input->stored) == 0;
	queue_move(&input->stored, &input->encoded);
	return true;
}

/* By the byte-order mark, or else by the zero byte that goes with an ASCII character. */
static enum encoding encoding_of(const struct queue *queue)
{
	const char *bytes = queue_front(queue);
	if (queue_size(queue) < 2)
		return ENCODING_UTF8;
	if (queue_starts_with(queue, "\xff\xfe", 2) || (bytes[0] && !bytes[1]))
		return ENCODING_UTF16_LE;
	if (queue_starts_with(queue, "\xfe\xff", 2) || (!bytes[0] && bytes[1]))
		return ENCODING_UTF16_BE;
	return ENCODING_UTF8;
}

static uint32_t utf16_unit(const struct input *input, size_t index)
{
	const unsigned char *bytes = (unsigned char *)queue_front(&input->encoded) + 2 * index;
	bool little = input->encoding == ENCODING_UTF16_LE;
	return (uint32_t)bytes[little] << 8 | bytes[!little];
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
	return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

/* Not iconv, whose modules a small container image often lacks. */
static void decode_utf16(struct input *input)
{
	struct queue *encoded = &input->encoded;
	char *end = queue_room(&input->text, queue_size(encoded) / 2 * UTF8_MAX_BYTES);
	for (; queue_size(encoded) >= 2; encoded->used += 2) {
		uint32_t character = utf16_unit(input, 0);
		bool high = is_surrogate(character, HIGH_SURROGATE);
		if (high && queue_size(encoded) < 4)
			break;
		if (high && is_surrogate(utf16_unit(input, 1), LOW_SURROGATE)) {
			character = FIRST_PAIRED +
				    ((character - HIGH_SURROGATE) << SURROGATE_BITS) +
				    (utf16_unit(input, 1) - LOW_SURROGATE);
			encoded->used += 2;
		}
		end += utf8_encode(character, end);
	}
	input->text.bytes.count = (size_t)(end - input->text.bytes.items);
}

static void decode(struct input *input)
{
	if (input->encoding == ENCODING_UNDECIDED) {
		if (queue_size(&input->encoded) < 2 && !input->ended)
			return;
		input->encoding = encoding_of(&input->encoded);
	}
	if (input->encoding == ENCODING_UTF8)
		queue_move(&input->encoded, &input->text);
	else
		decode_utf16(input);
}

bool input_fill(struct input *input, struct error *error)
{
	size_t before = queue_size(&input->text);
	while (queue_size(&input->text) == before && !input->ended) {
		if (!unpack(input, error))
			return false;
		decode(input);
	}
	return true;
}
