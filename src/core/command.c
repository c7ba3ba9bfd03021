#include "core/command.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <elf.h>

enum { MOST_WORDS = 1 << 16, MOST_COMMAND_BYTES = 64 << 10, WORD = sizeof(uint64_t) };

/*
 * At the top of the first stack lie argc, argv, envp and the auxiliary vector, in that order and
 * just below the random bytes. Returns the offset of that vector, or 0.
 */
static uint64_t find_auxv(struct bytes stack, struct bytes auxv)
{
	struct bytes top = bytes_from(stack, stack.size - MIN(stack.size, 2 * auxv.size));
	const uint8_t *found =
		top.size ? memmem(top.data, top.size, auxv.data, auxv.size / 2) : NULL;
	return found ? (uint64_t)(found - stack.data) : 0;
}

/* No pointer is as small as argc. Returns the address of the first string, or 0. */
static uint64_t find_arguments(struct bytes stack, uint64_t auxv_offset, uint64_t *count)
{
	uint64_t at = auxv_offset;
	for (*count = 0; *count == 0 || *count > MOST_WORDS;
	     *count = BYTES_GET(uint64_t, stack, at)) {
		if (at < WORD || auxv_offset - at > (uint64_t)MOST_WORDS * WORD)
			return 0;
		at -= WORD;
	}
	/* getopt reorders the pointers. */
	uint64_t first = UINT64_MAX;
	for (uint64_t i = 1; i <= *count; i++)
		first = MIN(first, BYTES_GET(uint64_t, stack, at + i * WORD) ?: first);
	return first;
}

static void read_from_stack(const struct core_file *core, word_list *command)
{
	uint64_t random_bytes = core_notes_auxv(&core->notes, AT_RANDOM), count;
	const struct core_segment *segment = segments_find(&core->segments, random_bytes);
	if (!segment)
		return;
	struct bytes stack = bytes_slice(segment->held, 0, random_bytes - segment->start);
	uint64_t first = find_arguments(stack, find_auxv(stack, core->notes.auxv), &count);
	struct bytes text =
		bytes_slice(segments_bytes_at(&core->segments, first), 0, MOST_COMMAND_BYTES);
	for (; first && text.size > 0 && command->count < count;) {
		AUTO_FREE char *word = xstrndup((const char *)text.data, text.size);
		word_list_add(command, word);
		text = bytes_from(text, strlen(word) + 1);
	}
	/* A program that sets its own title pads it with NULs. */
	while (command->count > 0 && !*command->items[command->count - 1])
		free(command->items[--command->count]);
}

void core_read_command(const struct core_file *core, word_list *command)
{
	const struct elf_prpsinfo *process = &core->notes.process;
	AUTO_FREE char *summary = xstrndup(process->pr_psargs, sizeof process->pr_psargs);
	read_from_stack(core, command);
	/* A program may point argv anywhere, so the kernel's summary has to agree. */
	if (command->count > 0 && strncmp(command->items[0], summary,
					  MIN(strlen(command->items[0]), strlen(summary))) == 0)
		return;
	word_list_deinit(command);
	bool is_cut = strlen(summary) >= sizeof process->pr_psargs - 1;
	for (char *rest = summary, *word; (word = strsep(&rest, " "));)
		if (*word)
			word_list_add(command, word);
	if (is_cut)
		word_list_add(command, "...");
}
