/* The functions that the program would call without the shim. */
#pragma once

#include "heap/shim/shim.h"

#include <stdbool.h>
#include <sys/types.h>

struct next_functions {
	/* These can be called at any time: the first call of an allocator looks them all up. */
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
	int (*munmap)(void *address, size_t size);
	void *(*mremap)(void *address, size_t size, size_t new_size, int flags, void *target);

	/* These need next_find first. */
	int (*dlclose)(void *library);
	int (*execve)(const char *path, char *const *argv, char *const *envp);
	int (*execv)(const char *path, char *const *argv);
	int (*execvp)(const char *name, char *const *argv);
	int (*execvpe)(const char *name, char *const *argv, char *const *envp);
	int (*fexecve)(int fd, char *const *argv, char *const *envp);

	bool is_libc; /* the allocator is the C library's, which never calls into the shim */
};

extern INTERNAL struct next_functions next;

/* Looks the functions up, unless that has begun. Returns whether the lookup has finished. */
bool next_find(void);

/* Whether this code is part of the library that provides malloc. */
bool next_is_allocator_code(const void *address);
/* Whether the program itself defines malloc, which then comes before the shim's. */
bool next_is_bypassed(void);
