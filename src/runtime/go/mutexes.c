#include "runtime/go/mutexes.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/variables.h"

#include <inttypes.h>
#include <string.h>

/* The frames of gopark and semacquire1 fit in these. */
enum { WORD = sizeof(uint64_t), SEARCHED_BYTES = 256 };

/* A sudog and its g are in one heap, which spans far less. */
#define HEAP_SPAN (UINT64_C(1) << 36)

/* Where the semaphore of each wait lies in its sync.Mutex or sync.RWMutex. */
static const struct {
	const char *reason;
	int offset;
} mutex_waits[] = {{"sync.Mutex.Lock", 4}, {"sync.RWMutex.Lock", 8}, {"sync.RWMutex.RLock", 12}};

/* Negative unless it waits for a mutex. Before 1.20 only the caller tells, and not the kind. */
static int semaphore_offset(const struct go_program *program, const struct parked_goroutine *parked)
{
	for (size_t i = 0; i < COUNT_OF(mutex_waits); i++)
		if (strcmp(parked->reason, mutex_waits[i].reason) == 0)
			return mutex_waits[i].offset;
	if (strcmp(parked->reason, "semacquire") == 0)
		array_for_each (site, parked->sites)
			if ((*site)->whole.address - program->mutex_wait_pc <
			    program->mutex_wait_size)
				return 0;
	return -1;
}

/* semacquire1 keeps its sudog, which names the goroutine, and the semaphore while it is queued. */
static uint64_t find_semaphore(const struct g_layout *layout, const struct memory *memory,
			       const struct parked_goroutine *parked)
{
	const struct go_stack *stack = parked->stack;
	for (size_t offset = 0; offset + WORD <= MIN(stack->copy.size, SEARCHED_BYTES);
	     offset += WORD) {
		uint64_t sudog = BYTES_GET(uint64_t, stack->copy, offset), g, semaphore;
		struct memory_range ranges[] = {
			{sudog + layout->g_in_sudog, &g, WORD},
			{sudog + layout->semaphore_in_sudog, &semaphore, WORD}};
		if (sudog % WORD == 0 && sudog != parked->address &&
		    sudog - stack->sp >= stack->copy.size &&
		    sudog - parked->address + HEAP_SPAN < 2 * HEAP_SPAN &&
		    memory->read(memory, ranges, COUNT_OF(ranges)) == sizeof g + sizeof semaphore &&
		    g == parked->address && semaphore)
			return semaphore;
	}
	return 0;
}

char *go_name_mutex_wait(const struct go_program *program, const struct memory *memory,
			 const struct parked_goroutine *parked)
{
	int offset = program->layout.semaphore_in_sudog ? semaphore_offset(program, parked) : -1;
	uint64_t semaphore = offset < 0 ? 0 : find_semaphore(&program->layout, memory, parked);
	if (!semaphore)
		return NULL;
	uint64_t mutex = semaphore - (uint64_t)offset;
	AUTO_FREE char *name = variable_name(program->sites.image, mutex - parked->stack->bias);
	return name ? xasprintf("%s %s", parked->reason, name)
		    : xasprintf("%s 0x%" PRIx64, parked->reason, mutex);
}
