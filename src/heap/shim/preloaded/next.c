#include "heap/shim/preloaded/next.h"

#include "heap/shim/preloaded/modules.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Needs no lock: creating a second thread allocates, so the lookup is over by then. */
static enum { NOT_FOUND, FINDING, FOUND } progress;

/* The resolver of an indirect function may allocate during the lookup. Such a call fails. */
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

/* Before glibc 2.34 it is in libdl, which may be loaded late and unloaded again. */
static int found_dlclose(void *library)
{
	__typeof__(dlclose) *close_library = FIND_NEXT(dlclose);
	return close_library ? close_library(library) : -1;
}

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
struct hooks hooks = {
	.next = {EACH_ALLOCATOR(FIRST) EACH_MAPPER(KERNEL)[HOOK_dlclose] = found_dlclose}};

bool next_find(void)
{
	if (progress != NOT_FOUND)
		return progress == FOUND;
	KEEP_ERRNO;
	progress = FINDING;
	/* If the C library lacks one, no program calls it. */
#define FIND(name) hooks.next[HOOK_##name] = modules_find_next(#name);
	EACH_ALLOCATOR(FIND)
	EACH_MAPPER(FIND)
	struct loaded_module allocator = modules_at(NEXT(malloc));
	hooks.process.allocator_code_start = allocator.segment_start;
	hooks.process.allocator_code_size = allocator.segment_size;
	allocator_is_libc = is_allocator_code(modules_find_next("execv"));
	progress = FOUND;
	return true;
}
