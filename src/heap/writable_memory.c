#include "heap/writable_memory.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>

static size_t read_ranges(const struct memory *memory, const struct memory_range *ranges,
			  size_t count)
{
	const struct writable_memory *target = (const struct writable_memory *)memory;
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		ssize_t size =
			kernel_pread(target->fd, range->buffer, range->size, (off_t)range->address);
		total += (size_t)MAX(size, 0);
		if (size != (ssize_t)range->size)
			break;
	}
	return total;
}

bool writable_memory_init(struct writable_memory *target, pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
	*target =
		(struct writable_memory){{read_ranges}, procfs_open_path(path, O_RDWR | O_CLOEXEC)};
	return target->fd >= 0;
}

void writable_memory_deinit(struct writable_memory *target)
{
	cleanup_close(&target->fd);
}

bool memory_write(const struct writable_memory *target, uint64_t address, const void *bytes,
		  size_t size)
{
	return pwrite(target->fd, bytes, size, (off_t)address) == (ssize_t)size;
}

uint64_t memory_word(const struct memory *memory, uint64_t address)
{
	uint64_t word;
	return memory_read(memory, address, &word, sizeof word) ? word : 0;
}
