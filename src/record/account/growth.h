/* Divides a rise of resident memory between the threads that took page faults meanwhile. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct resident_rise {
	uint64_t bytes;
	uint64_t anonymous_bytes; /* the part that can have come in huge pages */
	uint64_t page_bytes;
	uint64_t huge_page_bytes;
};

struct fault_share {
	void *thread;	 /* the caller's */
	uint64_t faults; /* more than 0 */
	uint64_t bytes;	 /* the result */
};

/* The shares add up to the rise exactly. They are reordered. */
void growth_divide(const struct resident_rise *rise, struct fault_share *shares, size_t count);

/* Takes the share of `weight` out of what is left, so that all shares add up exactly. */
uint64_t growth_take_share(uint64_t *bytes_left, uint64_t *weight_left, uint64_t weight);
