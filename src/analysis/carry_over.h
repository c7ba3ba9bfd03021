/*
 * Finds when the blocks that a run restates were allocated. A stream gives them new ids, so they
 * are known by what stays: thread, size, weight and stack. Those that look alike go by their order.
 */
#pragma once

#include "model/window.h"

/* The time of an allocation that came before all that was read. */
#define BEFORE_THE_RECORDING (-1)

/* A frame may get its name between two runs, so a block is also looked for without its stack. */
enum likeness { WITH_STACK, WITHOUT_STACK, LIKENESSES };

struct carried_block {
	int64_t born_usec;
	int32_t pid;
	bool claimed;
	size_t next_alike[LIKENESSES]; /* from 1, or 0 */
};

struct carry_over {
	ARRAY(struct carried_block) blocks;
	struct table alike[LIKENESSES]; /* lists of blocks, by their looks */
	size_t last_claimed;
	bool out_of_order; /* as sprof 0.1.0 restates them */
	bool any_alike;
};

/* What a block keeps from run to run. It has no padding. */
struct block_looks {
	int32_t pid;
	int32_t tid;
	uint64_t size;
	uint64_t bytes;
	uint64_t stack_digest;
};

/* By a run's stack ids; 0 until first needed. */
typedef ARRAY(uint64_t) stack_digests;

struct block_looks block_looks_of(const struct run *run, const struct heap_event *allocation,
				  stack_digests *digests);

void carry_over_init(struct carry_over *carry);
void carry_over_deinit(struct carry_over *carry);

/* Takes what was live at the end of a run, in the order of its ids. */
void carry_over_add(struct carry_over *carry, struct block_looks looks, int64_t born_usec);
/* For a block that the next run restates: when it was allocated, or BEFORE_THE_RECORDING. */
int64_t carry_over_claim(struct carry_over *carry, struct block_looks looks);

/* Whether blocks may have been taken for each other. */
static inline bool carry_over_guessed(const struct carry_over *carry)
{
	return carry->out_of_order && carry->any_alike;
}
