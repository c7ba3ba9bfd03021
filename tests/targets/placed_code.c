/*
 * Runs code that is not a plain mapping of an ELF file.
 *
 * usage: placed_code moved anonymous|memfd|partly|slowly
 *        placed_code archive FILE OFFSET    where FILE holds this, built with -DLIBRARY
 *        placed_code generated STEP...      seconds to run the code, or =NAME to list it as that
 */
#ifdef LIBRARY

static volatile long counter;

__attribute__((noinline)) static void in_library(void)
{
	for (int i = 0; i < 1000000; i++)
		counter++;
}

void library_entry(void);
void library_entry(void)
{
	in_library();
	counter++;
}

#else

#include "work.h"

#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#define SECONDS 0.4

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker defines them */
extern char _init[], etext[], __start_template[], __stop_template[];
/* NOLINTEND(bugprone-reserved-identifier) */

/* clang-format off */
__attribute__((section("moved"), aligned(4096))) SPINNER(in_moved_code)
	/* clang-format on */

	/* As node does: for a while, the new memory is in place and empty. */
	static void replace_then_fill(char *start, const char *copy, size_t size)
{
	if (mmap(start, size, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		abort();
	spin_on(CLOCK_THREAD_CPUTIME_ID, SECONDS / 4);
	memcpy(start, copy, size);
	__builtin___clear_cache(start, start + size);
}

FRAME static void move_code(const char *kind)
{
	uintptr_t page = (uintptr_t)getpagesize();
	bool is_slow = strcmp(kind, "slowly") == 0;
	bool is_part = is_slow || strcmp(kind, "partly") == 0;
	char *start = (char *)((is_part ? (uintptr_t)in_moved_code : (uintptr_t)_init) & -page);
	size_t size = is_part ? page : ((uintptr_t)(etext - start) + page - 1) & -page;
	int fd = strcmp(kind, "memfd") == 0 ? memfd_create("text", 0) : -1;
	if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
		abort();
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
	memcpy(copy, start, size);
	if (is_slow)
		replace_then_fill(start, copy, size);
	else if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0 ||
		 mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		abort();
	announce("ready");
	await_end_of_input();
	in_moved_code(SECONDS);
	KEEP_FRAME();
}

FRAME static void run_from_archive(const char *path, off_t offset)
{
	int fd = open(path, O_RDONLY);
	char *base = mmap(NULL, 1 << 22, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *file = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, offset);
	const Elf64_Ehdr *header = (const void *)file;
	const Elf64_Phdr *segment = (const void *)(file + header->e_phoff);
	for (int left = header->e_phnum; left > 0; left--, segment++) {
		size_t in_page = segment->p_vaddr % (size_t)getpagesize();
		int access = segment->p_flags & PF_X ? PROT_EXEC : PROT_WRITE;
		if (segment->p_type == PT_LOAD &&
		    mmap(base + segment->p_vaddr - in_page, segment->p_memsz + in_page,
			 PROT_READ | access, MAP_PRIVATE | MAP_FIXED, fd,
			 offset + (off_t)(segment->p_offset - in_page)) == MAP_FAILED)
			abort();
	}
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + SECONDS;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		((void (*)(void))(base + header->e_entry))();
}

FRAME static void called_back(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

/* It refers to nothing by address, so a copy runs anywhere. */
__attribute__((section("template"), used, no_stack_protector)) static void
copied(void (*callee)(void))
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
	callee();
	KEEP_FRAME();
}

FRAME static void run_generated(char **steps)
{
	size_t size = (size_t)((uintptr_t)__stop_template - (uintptr_t)__start_template);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, __start_template, size);
	__builtin___clear_cache(code, code + size);
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	for (; *steps; steps++) {
		if (**steps == '=') {
			FILE *map = fopen(path, "a");
			fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, *steps + 1);
			fclose(map);
			continue;
		}
		/* On a busy machine, each reading of the CPU clock invites a preemption there. */
		double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + strtod(*steps, NULL);
		for (double left; (left = end - seconds_on(CLOCK_THREAD_CPUTIME_ID)) > 0;)
			for (double pause = seconds_on(CLOCK_MONOTONIC) + left;
			     seconds_on(CLOCK_MONOTONIC) < pause;)
				((void (*)(void (*)(void)))code)(called_back);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "moved") == 0)
		move_code(argv[2]);
	else if (argc == 4 && strcmp(argv[1], "archive") == 0)
		run_from_archive(argv[2], strtol(argv[3], NULL, 10));
	else if (argc > 2)
		run_generated(argv + 2);
	KEEP_FRAME();
	return 0;
}

#endif
