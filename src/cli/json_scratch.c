#include "cli/json_scratch.h"

#include "base/macros.h"

#include <jansson.h>
#include <stdalign.h>
#include <stdint.h>

enum { SCRATCH_BYTES = 1 << 20 };

static struct {
	size_t used;
	size_t live; /* allocations not yet freed */
	alignas(max_align_t) char bytes[SCRATCH_BYTES];
} scratch;

static void *scratch_allocate(size_t size)
{
	if (size >= SCRATCH_BYTES - scratch.used)
		return malloc(size);
	void *memory = scratch.bytes + scratch.used;
	scratch.used += roundup(size, alignof(max_align_t));
	scratch.live++;
	return memory;
}

static void scratch_free(void *memory)
{
	if ((uintptr_t)memory - (uintptr_t)scratch.bytes >= SCRATCH_BYTES)
		free(memory);
	else if (--scratch.live == 0)
		scratch.used = 0;
}

void json_scratch_install(void)
{
	json_set_alloc_funcs(scratch_allocate, scratch_free);
}
