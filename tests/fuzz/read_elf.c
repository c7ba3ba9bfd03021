/*
 * libFuzzer target. The input is a program that a target maps: its addresses are named and unwound,
 * and it is searched for an interpreter. It is also its own .dwp package and .dwo file.
 */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/symbolizer.h"
#include "runtime/python/detect.h"
#include "unwind/loaded_elf.h"
#include "unwind/rule_cache.h"

#include <fcntl.h>
#include <sys/mman.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { ADDRESSES_PER_SEGMENT = 24, MOST_SEGMENTS = 8, ONE_INFERRED_IN = 64 };

static const char *const links[] = {"input", "input.dwp", "seed.dwo"};
static char folder[] = "/tmp/sprof-fuzz-XXXXXX";
static int folder_fd, input_fd;

static void remove_folder(void)
{
	for (size_t i = 0; i < COUNT_OF(links); i++)
		unlinkat(folder_fd, links[i], 0);
	rmdir(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	input_fd = memfd_create("input", 0);
	folder_fd = open(mkdtemp(folder) ?: "", O_PATH);
	AUTO_FREE char *input = xasprintf("/proc/self/fd/%d", input_fd);
	for (size_t i = 0; i < COUNT_OF(links); i++)
		if (symlinkat(input, folder_fd, links[i]) != 0)
			abort();
	return atexit(remove_folder);
}

static void examine(struct symbolizer *symbolizer, struct rule_cache *rules, uint64_t address)
{
	const struct source_location *locations;
	size_t count = symbolizer_describe(symbolizer, rules->image, address, &locations);
	if (count == 0 || count > MAX_LOCATIONS || locations[count - 1].inlined)
		abort();
	for (size_t i = 0; i < count; i++)
		if (!locations[i].function ||
		    (locations[i].line > 0) != (locations[i].path != NULL))
			abort();
	image_code_segment(rules->image, address);
	/* Inferring a rule from machine code takes far longer than all the rest. */
	struct rule rule;
	if (cfi_rule(&rules->cfi, address, &rule) && rule.saved_count > REGISTER_COUNT)
		abort();
	if (address % ONE_INFERRED_IN == 0 &&
	    rule_cache_get(rules, address, address & ONE_INFERRED_IN)->kind > RULE_GOROUTINE)
		abort();
}

static size_t read_input(const struct memory *memory, const struct memory_range *ranges,
			 size_t count)
{
	(void)memory, (void)count;
	return (size_t)MAX(pread(input_fd, ranges->buffer, ranges->size, (off_t)ranges->address),
			   0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (ftruncate(input_fd, 0) != 0 || pwrite(input_fd, bytes, size, 0) != (ssize_t)size)
		abort();
	AUTO_FREE char *path = xasprintf("%s/input", folder);
	struct image *image;
	if (size > EI_PAD && bytes[EI_PAD] == 1) { /* as when the file has been deleted */
		void *loaded = loaded_elf_read(&(struct memory){read_input}, 0, &size);
		image = image_from_bytes(loaded, size, path, getpid());
	} else {
		image = image_from_file(input_fd, 0, path, getpid());
	}
	python_file_probe(&(struct python_file){0}, image);

	struct symbolizer *symbolizer = symbolizer_create(false);
	struct rule_cache rules;
	rule_cache_init(&rules, image);
	const Elf64_Phdr *segment;
	for (size_t left = MIN(image_segments(image, &segment), MOST_SEGMENTS); left > 0;
	     left--, segment++)
		for (uint64_t i = 0; segment->p_flags & PF_X && i < ADDRESSES_PER_SEGMENT; i++)
			examine(symbolizer, &rules,
				segment->p_vaddr + segment->p_filesz / ADDRESSES_PER_SEGMENT * i);
	rule_cache_deinit(&rules);
	symbolizer_destroy(symbolizer);
	image_release(image);
	return 0;
}
