/*
 * Sampled page faults that wait for the level to rise. The two never agree in one reading, since a
 * sample stands for the faults before it and the level lags. All zeros is empty.
 */
#pragma once

#include "record/writer/buffer.h"

typedef ARRAY(struct raw_charge) charge_list;

struct growth_pool {
	charge_list shares; /* their stacks are held */
	bool are_shares_used;
	int64_t added_nsec;
	int64_t credit_bytes; /* what they stand for and have not been charged yet */
};

/* Leaves it empty. */
void growth_pool_deinit(struct growth_pool *pool);
void growth_pool_add(struct growth_pool *pool, struct raw_charge share, int64_t now_nsec);

struct pooled_rise {
	int64_t ts_usec;
	int64_t now_nsec;
	uint64_t bytes; /* that have yet to be charged */
	uint64_t level_error_bytes;
};

/* Takes as much of the rise as the samples stand for, and writes it as their growth. */
void growth_pool_charge(struct growth_pool *pool, struct sample_buffer *buffer,
			struct pooled_rise *rise);

/* The same charges, with `bytes` divided exactly in proportion to theirs. */
charge_list charges_scaled(const charge_list *charges, uint64_t bytes);
/* Writes them, scaled to `bytes`. */
void write_growth(struct sample_buffer *buffer, int64_t ts_usec, const charge_list *charges,
		  uint64_t bytes);
