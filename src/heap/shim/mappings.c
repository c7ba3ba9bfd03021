/*
 * Wraps mmap and its kin. An anonymous mapping can be split or moved, so all of them are
 * reported, sampled or not, and sprof tracks their ranges. A report costs little beside the system
 * call.
 */
#include "heap/shim/sampler.h"
#include "heap/shim/sender.h"

#include <stdarg.h>
#include <sys/mman.h>

/* An allocator's own mappings are left out: their memory is counted as it is allocated. */
#define CALLED_BY_PROGRAM()                                                                        \
	(!this_sampler()->is_nested && !is_allocator_code(__builtin_return_address(0)))

/* pymalloc's are of 1 MiB, or of 2 MiB where it is built for huge pages. */
static bool is_arena(size_t size, int flags, const void *caller)
{
	const struct object_allocators *objects = &hooks.objects.found;
	return hooks.objects.largest_in_arena && (size == 1 << 20 || size == 2 << 20) &&
	       flags & MAP_PRIVATE && (uintptr_t)caller - objects->code_start < objects->code_size;
}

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
	void *mapping = UNCOUNTED(NEXT(mmap)(address, size, protection, flags, fd, offset));
	if (mapping == MAP_FAILED || !CALLED_BY_PROGRAM() ||
	    is_arena(size, flags, __builtin_return_address(0)))
		return mapping;

	/* PROT_NONE only reserves address space, which runtimes do by the terabyte. */
	struct extent extent = {(uintptr_t)mapping, size};
	if (flags & MAP_ANONYMOUS && protection == PROT_NONE)
		sender_send(&(struct message){.kind = MESSAGE_RESERVE, .new = extent});
	else if (flags & MAP_ANONYMOUS)
		report_mapping(&(struct message){
			.kind = MESSAGE_MAP, .allocator = ALLOCATOR_MMAP, .new = extent});
	else if (flags & MAP_FIXED)
		report_unmapping(mapping, size, sender_next_ticket());
	return mapping;
}

EXPORT extern __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
	/* Another thread may map the range again, and report that before this one reports. */
	uint64_t ticket = sender_next_ticket();
	int result = UNCOUNTED(NEXT(munmap)(address, size));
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
	void *mapping = UNCOUNTED(NEXT(mremap)(address, size, new_size, flags, target));
	if (mapping != MAP_FAILED && CALLED_BY_PROGRAM())
		report_mapping(&(struct message){.kind = MESSAGE_REMAP,
						 .allocator = ALLOCATOR_MREMAP,
						 .new = {(uintptr_t)mapping, new_size},
						 .old = {(uintptr_t)address, size},
						 .ticket = ticket});
	return mapping;
}

/* sprof knows which parts of the range were reserved, and counts only those. */
EXPORT int mprotect(void *address, size_t size, int protection)
{
	int result = UNCOUNTED(NEXT(mprotect)(address, size, protection));
	if (result != 0 || size == 0 || !CALLED_BY_PROGRAM())
		return result;
	struct extent extent = {(uintptr_t)address, size};
	if (protection == PROT_NONE)
		sender_send(&(struct message){.kind = MESSAGE_DECOMMIT, .old = extent});
	else if (protection & PROT_WRITE)
		report_mapping(&(struct message){
			.kind = MESSAGE_COMMIT, .allocator = ALLOCATOR_MPROTECT, .new = extent});
	return result;
}
