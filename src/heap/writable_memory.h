/*
 * A process's memory through /proc/PID/mem, which also writes to read-only pages, as a debugger
 * does. It stays bound to the program that ran when it was opened: after an exec, all access fails.
 */
#pragma once

#include "target/memory.h"

struct writable_memory {
	struct memory memory;
	int fd;
};

/* Returns false with errno set. Deinit may follow either way. */
bool writable_memory_init(struct writable_memory *target, pid_t tid);
void writable_memory_deinit(struct writable_memory *target);

bool memory_write(const struct writable_memory *target, uint64_t address, const void *bytes,
		  size_t size);

/* Gives 0 where it cannot be read. */
uint64_t memory_word(const struct memory *memory, uint64_t address);

/* The kernel copies an aligned word in one store, so a thread sees the old or the new value. */
static inline bool memory_write_word(const struct writable_memory *target, uint64_t address,
				     uint64_t word)
{
	return address % sizeof word == 0 && memory_write(target, address, &word, sizeof word);
}
