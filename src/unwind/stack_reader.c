#include "unwind/stack_reader.h"

#include "base/macros.h"

/* No page is smaller, so a window that starts at a multiple starts in readable memory. */
enum { WINDOW_ALIGNMENT = 4096, FIRST_WINDOW_BYTES = 2 * WINDOW_ALIGNMENT };

void stack_reader_init(struct stack_reader *reader, const struct walk_input *input)
{
	reader->input = input;
	reader->current = reader->window = (struct stack_copy){0};
	reader->next_window_size = FIRST_WINDOW_BYTES;
}

/* Most stacks are shallow, so windows start small and grow. */
static void move_window(struct stack_reader *reader, uint64_t address)
{
	uint64_t start = address - address % WINDOW_ALIGNMENT;
	size_t size = memory_read_some(reader->input->memory, start, reader->window_bytes,
				       reader->next_window_size);
	reader->window = (struct stack_copy){start, reader->window_bytes, size};
	reader->next_window_size = MIN(2 * reader->next_window_size, STACK_WINDOW_BYTES);
}

bool stack_reader_seek(struct stack_reader *reader, uint64_t address)
{
	const struct walk_input *input = reader->input;
	for (size_t i = 0; i < input->copy_count; i++) {
		if (stack_copy_has_word(&input->copies[i], address)) {
			reader->current = input->copies[i];
			return true;
		}
	}
	if (input->held && !stack_copy_has_word(&reader->window, address))
		move_window(reader, address);
	reader->current = reader->window;
	return stack_copy_has_word(&reader->current, address);
}
