#include "unwind/stack_reader.h"

#include "base/macros.h"
#include "target/arch.h"

/* No page is smaller than this, so an aligned chunk starts in the page of the wanted address. */
enum { CHUNK_ALIGNMENT = 4096, FIRST_CHUNK_BYTES = 2 * CHUNK_ALIGNMENT };

void stack_reader_init(struct stack_reader *reader, const struct walk_input *input)
{
	reader->input = input;
	reader->copy_count = input->copy_count;
	reader->late_address = 0;
	reader->current = reader->chunk = (struct stack_copy){0};
	reader->next_chunk_size = FIRST_CHUNK_BYTES;
}

void stack_reader_drop_copies(struct stack_reader *reader)
{
	reader->copy_count = 0;
	reader->current = (struct stack_copy){0};
}

/* Most stacks are shallow, so chunks start small and grow. */
static void read_chunk(struct stack_reader *reader, uint64_t address)
{
	uint64_t start = address - address % CHUNK_ALIGNMENT;
	size_t size = memory_read_some(reader->input->memory, start, reader->chunk_bytes,
				       reader->next_chunk_size);
	reader->chunk = (struct stack_copy){start, reader->chunk_bytes, size};
	reader->next_chunk_size = MIN(2 * reader->next_chunk_size, STACK_CHUNK_BYTES);
}

bool stack_reader_seek(struct stack_reader *reader, uint64_t address)
{
	const struct walk_input *input = reader->input;
	if (input->sampled_end && reader->copy_count > 0) {
		/* A sample has no red zone, and the thread may have overwritten it since. */
		if (input->registers.values[REGISTER_SP] - address - 1 < arch_red_zone)
			return false;
		if (address >= input->sampled_end && !reader->late_address)
			reader->late_address = address;
	}
	for (size_t i = 0; i < reader->copy_count; i++) {
		if (stack_copy_has_word(&input->copies[i], address)) {
			reader->current = input->copies[i];
			return true;
		}
	}
	if (input->held && !stack_copy_has_word(&reader->chunk, address))
		read_chunk(reader, address);
	reader->current = reader->chunk;
	return stack_copy_has_word(&reader->current, address);
}
