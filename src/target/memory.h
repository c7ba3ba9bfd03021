/* Reading a target's memory. Readers take it through a callback, so tests can supply their own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_range {
	uint64_t address;
	void *buffer;
	size_t size;
};

struct memory {
	/* Fills the ranges in order, up to the first unreadable page. Returns the bytes filled. */
	size_t (*read)(const struct memory *memory, const struct memory_range *ranges,
		       size_t count);
};

/* Returns the bytes that could be read from the start of the range. */
size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size);
/* True if all of it could be read. */
bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size);

/* A live process, read with process_vm_readv. */
struct process_memory {
	struct memory memory;
	pid_t tid; /* any live thread: the pid stops working once the leader exits */
};

struct process_memory process_memory_of(pid_t tid);
