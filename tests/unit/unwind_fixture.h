/* Lets a test walk its own stack, which takes no ptrace. */
#pragma once

#include "target/live_mappings.h"
#include "unwind/unwinder.h"

#include <ucontext.h>

/* Neither inlined nor left by a tail call. */
#define OWN_FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

struct fixture {
	struct image_pool *pool;
	struct address_space *space;
	struct process_memory process;
	struct walk walk;
};

void fixture_init(struct fixture *fixture);
void fixture_deinit(struct fixture *fixture);

/* A held thread with no copies, in the state that getcontext saw. */
struct walk_input fixture_input(struct fixture *fixture, const ucontext_t *context);
/* Walks from its own frame. */
void fixture_walk(struct fixture *fixture);

/* A frame's address in the process. */
uint64_t fixture_address(const struct fixture *fixture, size_t frame);
/* How many frames of the last walk return to this address. */
size_t fixture_count_returns(const struct fixture *fixture, const void *return_address);
const struct code_region *fixture_region(const struct fixture *fixture, const void *address);
