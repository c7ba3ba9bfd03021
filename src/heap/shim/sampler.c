#include "heap/shim/sampler.h"

#include "heap/shim/sender.h"

#include <math.h>

THREAD_LOCAL struct thread_sampler sampler;

/* The natural logarithm of a number in (0, 1], to nine digits. libm may not be loaded. */
static double logarithm(double number)
{
	int halvings = 0;
	while (number < M_SQRT1_2) {
		number *= 2;
		halvings++;
	}
	/* log x = 2 artanh z = 2 (z + z^3/3 + z^5/5 + ...) */
	double z = (number - 1) / (number + 1), square = z * z;
	double series = 1 + square * (1. / 3 + square * (1. / 5 + square * (1. / 7 + square / 9)));
	return 2 * z * series - halvings * M_LN2;
}

static uint64_t draw_gap(uint64_t mean)
{
	double uniform = (double)((random_next(&sampler.random) >> 11) + 1) * 0x1p-53;
	return (uint64_t)(-logarithm(uniform) * (double)mean);
}

bool sampler_confirm(size_t size)
{
	uint64_t mean = sender_interval();
	if (!mean) {
		sampler.countdown = sender_may_connect() ? 0 : UINT64_MAX;
		return false;
	}
	if (!sampler.random.state) {
		sampler.random.state = (uint64_t)now_nsec() ^ (uint64_t)syscall(SYS_gettid) << 40;
		sampler.countdown = draw_gap(mean);
		if (!sampler_count(size))
			return false;
	}
	sampler.countdown = draw_gap(mean);
	/* Exponential gaps are memoryless, so skipping a nested call adds no bias. */
	return sampler.depth == 0;
}

void *sampler_consider_block(void *block, size_t size, enum allocator allocator)
{
	KEEP_ERRNO;
	if (!sampler_confirm(size) || !block)
		return block;

	/* An old entry at this address was freed by a function that the shim does not wrap. */
	sampler_forget_block(block);
	struct sampled_block *entry = blocks_add(block);
	if (!entry) {
		sender_count_drop();
		return block;
	}
	struct message message = {.kind = MESSAGE_BLOCK,
				  .allocator = allocator,
				  .sampled = true,
				  .new = {(uintptr_t)block, size}};
	uint64_t ticket = entry->ticket = UNCOUNTED(sender_send(&message));
	if (ticket == NOT_SENT)
		blocks_remove(block, &ticket);
	return block;
}

void sampler_forget_block(const void *block)
{
	uint64_t ticket;
	if (blocks_remove(block, &ticket))
		sender_send(&(struct message){.kind = MESSAGE_FREE, .ticket = ticket});
}

/* Forces a new seed, or every child would sample the same allocations. */
void sampler_after_fork(void)
{
	sampler.countdown = 0;
	sampler.random.state = 0;
}
