/* The sampled allocations that one process holds. Every change is written as heap events. */
#pragma once

#include "base/interval_tree.h"
#include "base/map.h"
#include "heap/channel.h"
#include "record/journal.h"

/* What the ledgers of a recording share. */
struct heap_log {
	struct journal *journal;
	int64_t now_nsec; /* the time of the events that are being written; it never goes back */
	uint64_t last_id;
};

struct heap_ledger {
	struct heap_log *log;
	struct map blocks;	       /* by ticket */
	struct interval_tree mappings; /* all anonymous ones */
};

/* Writes nothing, so what is left stays live. */
void heap_ledger_deinit(struct heap_ledger *ledger);

/* A sample has its thread, stack, allocator, size and bytes set. */
void heap_ledger_allocate(struct heap_ledger *ledger, uint64_t ticket,
			  const struct heap_event *sample);
/* A block that a forked child inherited is its parent's, and is not found here. */
void heap_ledger_free(struct heap_ledger *ledger, uint64_t ticket);

/* Replaces whatever was there. `sample` is NULL for a mapping that was not sampled. */
void heap_ledger_map(struct heap_ledger *ledger, uint64_t ticket, struct extent extent,
		     const struct heap_event *sample);
/* Cuts the extent out of the mappings that are older than the ticket. */
void heap_ledger_unmap(struct heap_ledger *ledger, uint64_t ticket, struct extent extent);
bool heap_ledger_is_mapped(const struct heap_ledger *ledger, uint64_t address);

/* Frees everything. */
void heap_ledger_clear(struct heap_ledger *ledger, bool at_exit);
/* Writes everything again for a new run, after `renew` has given each sample its new ids. */
void heap_ledger_carry(struct heap_ledger *ledger,
		       void (*renew)(void *context, struct heap_event *sample), void *context);

/* The bytes that a sample stands for: its size over its chance of being sampled. */
uint64_t heap_sample_weight(uint64_t size, uint64_t interval_bytes);
