#include "heap/shim/preloaded/symbols.h"

#include "heap/shim/preloaded/modules.h"
#include "heap/shim/shim.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

/* The descriptor writes to read-only pages, with no change of their protection. */
static void redirect(int memory_fd, const struct module_symbols *table, const char *name,
		     const void *original, const void *wrapper)
{
	uint64_t value = (uintptr_t)wrapper - table->bias;
	for (const Elf64_Sym *symbol = NULL; (symbol = module_next_symbol(table, name, symbol));)
		if (table->bias + symbol->st_value == (uintptr_t)original &&
		    pwrite(memory_fd, &value, sizeof value, (off_t)&symbol->st_value) < 0)
			return;
}

void symbols_redirect(void)
{
	struct module_symbols table = modules_at(NEXT(malloc)).symbols;
	AUTO_CLOSE int fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return;
#define REDIRECT(name) redirect(fd, &table, #name, NEXT(name), name);
	EACH_ALLOCATOR(REDIRECT)
	EACH_MAPPER(REDIRECT)
	redirect(fd, &table, "mmap64", NEXT(mmap), mmap);
}
