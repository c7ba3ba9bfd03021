#include "record/account/growth_pool.h"

#include "base/clock.h"
#include "record/account/growth.h"

#include <sys/param.h>

#define RECENT_NSEC (100 * NSEC_PER_MSEC)

enum { MOST_SHARES = 256 };

static void drop_oldest(charge_list *shares, size_t count)
{
	for (size_t i = 0; i < shares->count; i++) {
		if (i < count)
			raw_stack_release(shares->items[i].stack);
		else
			shares->items[i - count] = shares->items[i];
	}
	shares->count -= count;
}

void growth_pool_deinit(struct growth_pool *pool)
{
	drop_oldest(&pool->shares, pool->shares.count);
	array_deinit(&pool->shares);
	*pool = (struct growth_pool){0};
}

void growth_pool_add(struct growth_pool *pool, struct raw_charge share, int64_t now_nsec)
{
	if (pool->are_shares_used)
		drop_oldest(&pool->shares, pool->shares.count);
	else if (pool->shares.count == MOST_SHARES)
		drop_oldest(&pool->shares, MOST_SHARES / 2);
	pool->are_shares_used = false;
	pool->added_nsec = now_nsec;
	pool->credit_bytes += (int64_t)share.bytes;
	raw_stack_hold(share.stack);
	array_push(&pool->shares, share);
}

charge_list charges_scaled(const charge_list *charges, uint64_t bytes)
{
	charge_list scaled = {0};
	uint64_t weight = 0;
	array_for_each (charge, charges)
		weight += charge->bytes;
	array_for_each (charge, charges) {
		struct raw_charge part = *charge;
		part.bytes = growth_take_share(&bytes, &weight, charge->bytes);
		if (part.bytes > 0)
			array_push(&scaled, part);
	}
	return scaled;
}

void write_growth(struct sample_buffer *buffer, int64_t ts_usec, const charge_list *charges,
		  uint64_t bytes)
{
	AUTO_ARRAY charge_list parts = charges_scaled(charges, bytes);
	array_for_each (part, &parts)
		sample_buffer_add_growth(buffer, (struct raw_growth){ts_usec, *part});
}

/* Recent samples may also have the faults since, for which the next sample will stand. */
static int64_t advance_bytes(const struct growth_pool *pool, int64_t now_nsec)
{
	uint64_t largest = 0;
	array_for_each (share, &pool->shares)
		largest = MAX(largest, share->bytes);
	return now_nsec - pool->added_nsec < RECENT_NSEC ? 2 * (int64_t)largest : 0;
}

void growth_pool_charge(struct growth_pool *pool, struct sample_buffer *buffer,
			struct pooled_rise *rise)
{
	int64_t advance = advance_bytes(pool, rise->now_nsec);
	int64_t bytes = MIN((int64_t)rise->bytes, MAX(pool->credit_bytes + advance, 0));
	if (bytes > 0)
		write_growth(buffer, rise->ts_usec, &pool->shares, (uint64_t)bytes);
	pool->are_shares_used |= bytes > 0;
	rise->bytes -= (uint64_t)bytes;
	int64_t most = advance + (int64_t)rise->level_error_bytes;
	pool->credit_bytes = MAX(MIN(pool->credit_bytes - bytes, most), -advance);
}
