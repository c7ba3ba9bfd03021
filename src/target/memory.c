#include "target/memory.h"

#include "base/macros.h"
#include "target/kernel.h"

enum { RANGES_PER_CALL = 128 };

size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	return memory->read(memory, &(struct memory_range){address, buffer, size}, 1);
}

bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	return memory_read_some(memory, address, buffer, size) == size;
}

static size_t read_process(const struct memory *memory, const struct memory_range *ranges,
			   size_t count)
{
	pid_t tid = CONTAINER_OF(memory, const struct process_memory, memory)->tid;
	size_t total = 0;
	while (count > 0) {
		struct iovec local[RANGES_PER_CALL], remote[RANGES_PER_CALL];
		size_t batch = MIN(count, RANGES_PER_CALL), wanted = 0;
		for (size_t i = 0; i < batch; i++) {
			local[i] = (struct iovec){ranges[i].buffer, ranges[i].size};
			remote[i] = (struct iovec){(void *)ranges[i].address, ranges[i].size};
			wanted += ranges[i].size;
		}
		ssize_t got = kernel_process_vm_readv(tid, local, remote, batch);
		total += (size_t)MAX(got, 0);
		if (got != (ssize_t)wanted)
			break;
		ranges += batch;
		count -= batch;
	}
	return total;
}

struct process_memory process_memory_of(pid_t tid)
{
	return (struct process_memory){{read_process}, tid};
}
