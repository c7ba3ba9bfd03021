#include "heap/shim/preloaded/next.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#pragma weak dladdr1 /* not in musl */

/* Needs no lock: creating a second thread allocates, so the lookup is over by then. */
static enum { NOT_FOUND, FINDING, FOUND } progress;

/* dlsym may allocate during the lookup. Such a call fails, which dlsym tolerates. */
#define FIRST_CALL(type, name, refusal, parameters, ...)                                           \
	static type first_##name parameters                                                        \
	{                                                                                          \
		return next_find() ? NEXT(name)(__VA_ARGS__) : (refusal);                          \
	}

FIRST_CALL(void *, malloc, NULL, (size_t size), size)
FIRST_CALL(void, free, (void)0, (void *block), block)
FIRST_CALL(void *, calloc, NULL, (size_t count, size_t size), count, size)
FIRST_CALL(void *, realloc, NULL, (void *block, size_t size), block, size)
FIRST_CALL(int, posix_memalign, ENOMEM, (void **block, size_t to, size_t size), block, to, size)
FIRST_CALL(void *, aligned_alloc, NULL, (size_t to, size_t size), to, size)
FIRST_CALL(void *, memalign, NULL, (size_t to, size_t size), to, size)
FIRST_CALL(void *, valloc, NULL, (size_t size), size)
FIRST_CALL(void *, pvalloc, NULL, (size_t size), size)
FIRST_CALL(int, dlclose, -1, (void *library), library)

/* These four look nothing up: their caller may be an allocator that is not ready to be used. */
static void *kernel_mmap(void *address, size_t size, int protection, int flags, int fd,
			 off_t offset)
{
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static int kernel_munmap(void *address, size_t size)
{
	return (int)syscall(SYS_munmap, address, size);
}

static void *kernel_mremap(void *address, size_t size, size_t new_size, int flags, void *target)
{
	return (void *)syscall(SYS_mremap, address, size, new_size, flags, target);
}

static int kernel_mprotect(void *address, size_t size, int protection)
{
	return (int)syscall(SYS_mprotect, address, size, protection);
}

#define FIRST(name) [HOOK_##name] = first_##name,
#define KERNEL(name) [HOOK_##name] = kernel_##name,
struct hooks hooks = {.next = {EACH_ALLOCATOR(FIRST) EACH_MAPPER(KERNEL) FIRST(dlclose)}};

static int note_allocator_code(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)NEXT(malloc) - start < segment->p_memsz) {
			hooks.process.allocator_code_start = start;
			hooks.process.allocator_code_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

bool next_find(void)
{
	if (progress != NOT_FOUND)
		return progress == FOUND;
	KEEP_ERRNO;
	progress = FINDING;
	/* If the C library lacks one, no program calls it. */
#define FIND(name) hooks.next[HOOK_##name] = dlsym(RTLD_NEXT, #name);
	FIND(free) /* for what the later lookups allocate */
	EACH_ALLOCATOR(FIND)
	EACH_MAPPER(FIND)
	FIND(dlclose)
	dl_iterate_phdr(note_allocator_code, NULL);
	allocator_is_libc = is_allocator_code(dlsym(RTLD_NEXT, "execv"));
	progress = FOUND;
	return true;
}

bool next_is_bypassed(void)
{
	Dl_info shim, first;
	const ElfW(Sym) *symbol = NULL;
	if (!dladdr1 || !dladdr(&hooks, &shim) ||
	    !dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &first, (void **)&symbol, RTLD_DL_SYMENT))
		return false;
	/* A program that only takes the address of malloc has an undefined symbol with a value. */
	return first.dli_fbase != shim.dli_fbase && symbol && symbol->st_shndx != SHN_UNDEF;
}
