/*
 * For the latest stacks whose pages have left their addresses: whether the level fell with them.
 * One reading is too coarse to tell, but its errors cancel out over several. All zeros is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { REMEMBERED_STACKS = 16 };

struct releasers {
	struct departures {
		const void *stack; /* only compared */
		int64_t left_bytes;
		int64_t fallen_bytes;
	} stacks[REMEMBERED_STACKS];
	size_t next;
};

/* `fallen_bytes` may be negative. Older ones fade once they are more than `memory_bytes`. */
void releasers_note(struct releasers *releasers, const void *stack, int64_t left_bytes,
		    int64_t fallen_bytes, int64_t memory_bytes);
/* Whether the level has fallen by half of what has left, or more. */
bool releasers_have(const struct releasers *releasers, const void *stack);
