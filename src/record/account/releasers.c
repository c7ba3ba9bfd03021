#include "record/account/releasers.h"

/* Returns REMEMBERED_STACKS if it is not there. */
static size_t find(const struct releasers *releasers, const void *stack)
{
	size_t index = 0;
	while (index < REMEMBERED_STACKS && releasers->stacks[index].stack != stack)
		index++;
	return index;
}

void releasers_note(struct releasers *releasers, const void *stack, int64_t left_bytes,
		    int64_t fallen_bytes, int64_t memory_bytes)
{
	size_t index = find(releasers, stack);
	if (index == REMEMBERED_STACKS) {
		index = releasers->next++ % REMEMBERED_STACKS;
		releasers->stacks[index] = (struct departures){.stack = stack};
	}
	struct departures *departures = &releasers->stacks[index];
	while (departures->left_bytes > memory_bytes) {
		departures->left_bytes /= 2;
		departures->fallen_bytes /= 2;
	}
	departures->left_bytes += left_bytes;
	departures->fallen_bytes += fallen_bytes;
}

bool releasers_have(const struct releasers *releasers, const void *stack)
{
	size_t index = find(releasers, stack);
	return index < REMEMBERED_STACKS &&
	       2 * releasers->stacks[index].fallen_bytes >= releasers->stacks[index].left_bytes;
}
