/* The sampled allocations that one process holds. Each change becomes heap events. */
#pragma once

#include "base/interval_tree.h"
#include "base/random.h"
#include "record/writer/buffer.h"

/* What the processes of a recording share. At first only the first two are set. */
struct heap_log {
	struct sample_buffer *buffer;
	uint64_t page_bytes;
	int64_t now_nsec; /* the time of the next events */
	uint64_t last_serial;
};

/* Moves the log's time forward, and never back. */
void heap_log_advance(struct heap_log *log, int64_t nsec);

/* At first only `log` is set. A ticket is the number of a message from the shim. */
struct live_allocations {
	struct heap_log *log;
	struct map blocks;	       /* by ticket */
	struct interval_tree mappings; /* all anonymous ones, sampled or not */
};

/* Writes no events, so what is left stays live in the profile. */
void live_allocations_deinit(struct live_allocations *live);
bool live_allocations_any(const struct live_allocations *live);

/* A sample has its thread, stack, allocator, size and bytes set. */
void live_allocations_add(struct live_allocations *live, uint64_t ticket,
			  const struct raw_heap_event *sample);
/* A block that a forked child inherited is its parent's, and is not found here. */
void live_allocations_free(struct live_allocations *live, uint64_t ticket);

/* Replaces whatever was there. `sample` is NULL for a mapping that was not sampled. */
void live_allocations_map(struct live_allocations *live, uint64_t ticket, uint64_t address,
			  uint64_t size, const struct raw_heap_event *sample);
/* Cuts the range out of the mappings that are older than the ticket. */
void live_allocations_unmap(struct live_allocations *live, uint64_t ticket, uint64_t address,
			    uint64_t size);
/* Not in a reservation. */
bool live_allocations_is_mapped(const struct live_allocations *live, uint64_t address);

/* A mapping without access counts only as its parts are committed, and until they lose it again. */
void live_allocations_reserve(struct live_allocations *live, uint64_t ticket, uint64_t address,
			      uint64_t size);
/* `sample` is of the whole range, or NULL. Only the parts that were reserved are allocated. */
void live_allocations_commit(struct live_allocations *live, uint64_t ticket, uint64_t address,
			     uint64_t size, const struct raw_heap_event *sample);
void live_allocations_decommit(struct live_allocations *live, uint64_t ticket, uint64_t address,
			       uint64_t size);
/* For a mapping from before the shim's start. It is left out if it overlaps one that is known. */
void live_allocations_add_older(struct live_allocations *live, struct interval range,
				bool is_reserved);
/* A forked child has its parent's mappings, but their samples stay the parent's. */
void live_allocations_inherit(struct live_allocations *child,
			      const struct live_allocations *parent);

void live_allocations_free_all(struct live_allocations *live, bool at_exit);
/* Writes each allocation again as carried, so that a new run can be read alone. */
void live_allocations_restate(struct live_allocations *live);

/* The bytes that a sample stands for: its size over its chance of being sampled. */
uint64_t heap_sample_weight(uint64_t size, uint64_t interval_bytes);
/*
 * Keeps a sample as if the interval were `thinning` times as long, so that a block far larger than
 * that is always kept. Returns its weight, or 0 if it is left out.
 */
uint64_t heap_sample_thin(uint64_t size, uint64_t interval_bytes, double thinning,
			  struct random *random);
