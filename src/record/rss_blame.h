/* Divides a rise of resident memory between the threads that took page faults meanwhile. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rss_suspect {
	struct rss_thread *thread;
	uint64_t faults; /* more than 0 */
	uint64_t bytes;	 /* the result */
};

struct rss_rise {
	uint64_t bytes;
	uint64_t anonymous_bytes; /* the part that can have come in huge pages */
	uint64_t page_bytes;
	uint64_t huge_page_bytes;
};

/* The shares add up to the rise exactly. The suspects are reordered. */
void rss_blame(const struct rss_rise *rise, struct rss_suspect *suspects, size_t count);

/* Takes the share of `weight` out of what is left, so that all shares add up exactly. */
uint64_t rss_take_share(uint64_t *bytes_left, uint64_t *weight_left, uint64_t weight);
