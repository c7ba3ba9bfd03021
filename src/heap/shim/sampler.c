#include "heap/shim/sampler.h"

#include "base/macros.h"
#include "heap/shim/sender.h"

#include <math.h>

/* A gap is counted down in steps, so that a thread soon notices a new recording. */
enum { LONGEST_STEP = 64 * 1024 };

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

static uint64_t draw_gap(struct thread_sampler *sampler, uint64_t mean)
{
	/* A forked child must not sample the same allocations as its siblings. */
	sampler->random.state += (uint64_t)now_nsec() ^ thread_pointer() << 16;
	double uniform = (double)((random_next(&sampler->random) >> 11) + 1) * 0x1p-53;
	return (uint64_t)(-logarithm(uniform) * (double)mean);
}

static void count_down(struct thread_sampler *sampler, uint64_t gap)
{
	sampler->countdown = MIN(gap, LONGEST_STEP);
	sampler->rest_of_gap = gap - sampler->countdown;
}

/* In a forked child, an entry of the table may be of a thread that was in the allocator. */
static bool is_nested(struct thread_sampler *sampler)
{
	pid_t pid = IS_ATTACHED ? getpid() : 0;
	if (sampler->pid && sampler->pid != pid)
		sampler->is_nested = false;
	sampler->pid = pid;
	return sampler->is_nested;
}

bool sampler_confirm(size_t size)
{
	struct thread_sampler *sampler = this_sampler();
	uint64_t overshoot = -sampler->countdown, mean = sender_interval();
	if (!mean) {
		sampler->countdown = connection_idle_bytes();
		return false;
	}
	if (sampler->gap_key != sender_channel->key) {
		sampler->gap_key = sender_channel->key;
		sampler->rest_of_gap = draw_gap(sampler, mean);
		overshoot = size;
	}
	if (overshoot <= sampler->rest_of_gap) {
		count_down(sampler, sampler->rest_of_gap - overshoot);
		return false;
	}
	count_down(sampler, draw_gap(sampler, mean));
	if (IS_ATTACHED && !sampler->owner) {
		sender_count_drop();
		return false;
	}
	/* Exponential gaps are memoryless, so skipping a nested call adds no bias. */
	return !is_nested(sampler);
}

bool sampler_report_block(void *block, size_t size, enum allocator allocator)
{
	/* An old entry at this address was freed by a function that the shim does not wrap. */
	sampler_forget_block(block);
	struct sampled_block *entry = blocks_add(block);
	if (!entry) {
		sender_count_drop();
		return false;
	}
	struct message message = {.kind = MESSAGE_BLOCK,
				  .allocator = allocator,
				  .sampled = true,
				  .new = {(uintptr_t)block, size}};
	uint64_t ticket = entry->ticket = UNCOUNTED(sender_send(&message));
	if (ticket == NOT_SENT)
		blocks_remove(block, &(uint64_t){0});
	return ticket != NOT_SENT;
}

void *sampler_consider_block(void *block, size_t size, enum allocator allocator)
{
	if (sampler_confirm(size) && block)
		sampler_report_block(block, size, allocator);
	return block;
}

void sampler_forget_block(const void *block)
{
	uint64_t ticket;
	if (blocks_remove(block, &ticket))
		sender_send(&(struct message){.kind = MESSAGE_FREE, .ticket = ticket});
}

void sampler_reallocated(void *block, uint64_t ticket, bool is_left_alone)
{
	struct sampled_block *entry = is_left_alone ? blocks_add(block) : NULL;
	if (entry)
		entry->ticket = ticket;
	else
		sender_send(&(struct message){.kind = MESSAGE_FREE, .ticket = ticket});
}
