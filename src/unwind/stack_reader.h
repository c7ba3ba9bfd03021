/* Reads a thread's stack from its copies and, while the thread is held, from the process. */
#pragma once

#include "unwind/walk.h"

#include <string.h>

enum { STACK_CHUNK_BYTES = 64 << 10 };

struct stack_reader {
	const struct walk_input *input;
	size_t copy_count;
	uint64_t late_address;
	struct stack_copy current; /* the copy or chunk that served the last read */
	struct stack_copy chunk;   /* the latest read from the process */
	size_t next_chunk_size;
	uint8_t chunk_bytes[STACK_CHUNK_BYTES];
};

void stack_reader_init(struct stack_reader *reader, const struct walk_input *input);
/* From now on it reads only live memory. */
void stack_reader_drop_copies(struct stack_reader *reader);

/* For stack_read: makes `current` hold the word at an address. */
bool stack_reader_seek(struct stack_reader *reader, uint64_t address);

static inline bool stack_copy_has_word(const struct stack_copy *copy, uint64_t address)
{
	uint64_t offset = address - copy->address;
	return offset < copy->size && copy->size - offset >= sizeof(uint64_t);
}

static inline bool stack_read(struct stack_reader *reader, uint64_t address, uint64_t *word)
{
	const struct stack_copy *copy = &reader->current;
	if (!stack_copy_has_word(copy, address) && !stack_reader_seek(reader, address))
		return false;
	memcpy(word, (const uint8_t *)copy->bytes + (address - copy->address), sizeof *word);
	return true;
}
