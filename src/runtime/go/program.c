#include "runtime/go/program.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/go/operands.h"

#include <ctype.h>

enum { WORD = sizeof(uint64_t), COMPARED_CODE_BYTES = 64 };

/* It appends to allgs, so it names that slice and the type of its elements. */
#define ADDS_GOROUTINE "runtime.allgadd"

/* Empty if there is no such function. */
static struct go_code code_named(const struct go_program *program, const char *name)
{
	struct go_function function;
	return go_table_find_named(&program->table, name, &function)
		       ? go_code_of(program->sites.image, &function)
		       : (struct go_code){0};
}

static address_list operands_of(const struct go_program *program, const char *name)
{
	address_list operands = {0};
	go_list_operands(code_named(program, name), &operands);
	return operands;
}

static bool contains(const address_list *addresses, uint64_t wanted)
{
	array_for_each (address, addresses)
		if (*address == wanted)
			return true;
	return false;
}

/* The first variable of which three words are used: pointer, length and capacity. */
static uint64_t find_all_goroutines(const struct go_program *program)
{
	AUTO_ARRAY address_list operands = operands_of(program, ADDS_GOROUTINE);
	array_for_each (operand, &operands)
		if (contains(&operands, *operand + WORD) &&
		    contains(&operands, *operand + WORD + WORD))
			return *operand;
	return 0;
}

static void *make_program(struct image *image, const void *key)
{
	(void)key;
	struct go_program *program = xcalloc(1, sizeof *program);
	AUTO(elf_view_deinit) struct elf_view view;
	elf_view_init(&view, image_elf(image));
	if (go_table_init(&program->table, &view) &&
	    go_sites_init(&program->sites, image, &program->table)) {
		program->all_goroutines = find_all_goroutines(program);
		program->callback_pc = code_named(program, "runtime.cgocallbackg").address;
		struct go_code wait = code_named(program, "sync.runtime_SemacquireMutex");
		program->mutex_wait_pc = wait.address;
		program->mutex_wait_size = wait.bytes.size;
	}
	return program;
}

static void free_program(void *program)
{
	go_sites_deinit(&((struct go_program *)program)->sites);
	free(program);
}

struct go_program *go_program_of(struct image *image)
{
	static const char key;
	return image_memo(image, &key, make_program, free_program);
}

/* Of an array of strings. Fails, and leaves `text` empty, for what is no wait reason. */
static bool read_wait_reason(const struct memory *memory, uint64_t array, size_t index, char *text)
{
	struct {
		uint64_t bytes, length;
	} string;
	char read[GO_LONGEST_WAIT_REASON + 1] = "";
	*text = '\0';
	if (!memory_read(memory, array + index * sizeof string, &string, sizeof string) ||
	    string.length >= sizeof read || !memory_read(memory, string.bytes, read, string.length))
		return false;
	for (size_t i = 0; i < string.length; i++)
		if (!isprint((unsigned char)read[i]))
			return false;
	memcpy(text, read, sizeof read);
	return true;
}

/* What follows the array may pass for more of it, but no goroutine has such a number. */
static bool read_wait_reasons(struct go_program *program, const struct memory *memory,
			      uint64_t array)
{
	bool has_known_reason = false;
	memset(program->wait_reasons, 0, sizeof program->wait_reasons);
	for (size_t i = 0;
	     i < GO_WAIT_REASONS && read_wait_reason(memory, array, i, program->wait_reasons[i]);
	     i++)
		has_known_reason |= strcmp(program->wait_reasons[i], "chan receive") == 0;
	/* The first is for no reason, which tells the array from a place inside it. */
	return has_known_reason && !*program->wait_reasons[0] && *program->wait_reasons[1];
}

static bool find_wait_reasons(struct go_program *program, const struct memory *memory,
			      uint64_t bias)
{
	/* The second has the first inlined, which a linker may then drop. */
	static const char *const users[] = {"runtime.waitReason.String", "runtime.goroutineheader"};
	for (size_t i = 0; i < COUNT_OF(users); i++) {
		AUTO_ARRAY address_list operands = operands_of(program, users[i]);
		array_for_each (operand, &operands)
			if (read_wait_reasons(program, memory, *operand + bias))
				return true;
	}
	return false;
}

static bool find_layout(struct go_program *program, const struct memory *memory, uint64_t bias)
{
	AUTO_ARRAY address_list operands = operands_of(program, ADDS_GOROUTINE);
	array_for_each (operand, &operands)
		if (g_layout_read(&program->layout, memory, *operand + bias))
			return true;
	return false;
}

/* A process that ends meanwhile must not leave a part of its reasons to the next. */
void go_program_describe(struct go_program *program, const struct memory *memory, uint64_t bias)
{
	program->is_described = find_layout(program, memory, bias) &&
				find_wait_reasons(program, memory, bias) &&
				go_program_is_loaded(program, memory, bias);
}

bool go_program_is_loaded(const struct go_program *program, const struct memory *memory,
			  uint64_t bias)
{
	struct go_code code = code_named(program, ADDS_GOROUTINE);
	uint8_t loaded[COMPARED_CODE_BYTES];
	size_t size = MIN(code.bytes.size, sizeof loaded);
	return size > 0 && memory_read(memory, code.address + bias, loaded, size) &&
	       memcmp(loaded, code.bytes.data, size) == 0;
}
