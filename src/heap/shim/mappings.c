/*
 * Anonymous mappings. They can be cut and moved, so sprof is told of all of them, sampled or not,
 * and keeps the books. Beside a system call that costs little.
 */
#include "heap/shim/next.h"
#include "heap/shim/sampler.h"
#include "heap/shim/sender.h"

#include <stdarg.h>
#include <sys/mman.h>

/* What an allocator maps is counted when it is handed out, so not here. */
#define CALLED_BY_PROGRAM()                                                                        \
	(sampler.depth == 0 && !next_is_allocator_code(__builtin_return_address(0)))

static void report_mapping(struct message *message)
{
	size_t size = message->new.size;
	message->sampled = sampler_count(size) && sampler_confirm(size);
	UNCOUNTED(sender_send(message));
}

static void report_unmapping(void *address, size_t size, uint64_t ticket)
{
	sender_send(&(struct message){
		.kind = MESSAGE_UNMAP, .old = {(uintptr_t)address, size}, .ticket = ticket});
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapping = UNCOUNTED(next.mmap(address, size, protection, flags, fd, offset));
	if (mapping == MAP_FAILED || !CALLED_BY_PROGRAM())
		return mapping;

	/* Without access it is only address space, which runtimes reserve by the terabyte. */
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		report_mapping(&(struct message){.kind = MESSAGE_MAP,
						 .allocator = ALLOCATOR_MMAP,
						 .new = {(uintptr_t)mapping, size}});
	else if (flags & MAP_FIXED)
		report_unmapping(mapping, size, sender_next_ticket());
	return mapping;
}

EXPORT extern __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
	/* Another thread may map the range again, and say so, before this one has reported. */
	uint64_t ticket = sender_next_ticket();
	int result = UNCOUNTED(next.munmap(address, size));
	if (result == 0 && CALLED_BY_PROGRAM())
		report_unmapping(address, size, ticket);
	return result;
}

EXPORT void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
	va_list arguments;
	va_start(arguments, flags);
	void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
	va_end(arguments);

	uint64_t ticket = sender_next_ticket();
	void *mapping = UNCOUNTED(next.mremap(address, size, new_size, flags, target));
	if (mapping != MAP_FAILED && CALLED_BY_PROGRAM())
		report_mapping(&(struct message){.kind = MESSAGE_REMAP,
						 .allocator = ALLOCATOR_MREMAP,
						 .new = {(uintptr_t)mapping, new_size},
						 .old = {(uintptr_t)address, size},
						 .ticket = ticket});
	return mapping;
}
