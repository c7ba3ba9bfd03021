/*
 * Wraps mmap, munmap and mremap. An anonymous mapping can be split or moved, so all of them are
 * reported, sampled or not, and sprof tracks their ranges. A report costs little beside the system
 * call.
 */
#include "heap/shim/next.h"
#include "heap/shim/sampler.h"
#include "heap/shim/sender.h"

#include <stdarg.h>
#include <sys/mman.h>

/* An allocator's own mappings are left out: their memory is counted as it is allocated. */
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

	/* PROT_NONE only reserves address space, which runtimes do by the terabyte. */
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
	/* Another thread may map the range again, and report that before this one reports. */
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
