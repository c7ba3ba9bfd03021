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

struct pool_limits {
	uint64_t advance_bytes; /* for the faults since the latest sample, if that is recent */
	uint64_t credit_bytes;	/* that is kept for later rises */
	int64_t now_nsec;
};

/* Writes as much of a rise as the samples stand for as their growth. Returns the rest. */
uint64_t growth_pool_charge(struct growth_pool *pool, struct sample_buffer *buffer, int64_t ts_usec,
			    uint64_t rise_bytes, const struct pool_limits *limits);

/* The same charges, with `bytes` divided exactly in proportion to theirs. */
charge_list charges_scaled(const charge_list *charges, uint64_t bytes);
/* Writes them, scaled to `bytes`. */
void write_growth(struct sample_buffer *buffer, int64_t ts_usec, const charge_list *charges,
		  uint64_t bytes);
