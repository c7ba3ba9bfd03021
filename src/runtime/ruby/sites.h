/*
 * A cache of names and lines, by the place in the code that a frame is at. Only the collector frees
 * or moves code, classes and their names, so all is read again after each of its cycles.
 */
#pragma once

#include "base/table.h"
#include "runtime/ruby/vm.h"
#include "runtime/snapshot.h"

/* The first two are 0 for a method in C. */
struct ruby_site_key {
	uint64_t iseq, pc, method;
};

struct ruby_site {
	const char *function; /* NULL if it cannot be read */
	const char *path;
	int line;
	bool has_lost_line, has_other_method;
	uint64_t memo;
	uint64_t generation; /* the cache's, when it was last read */
};

struct ruby_collector {
	uint64_t epoch; /* no object that was alive in an epoch is gone in the same one */
	bool is_running;
	bool is_opaque; /* it may free or move objects without a new epoch */
};

struct ruby_collector ruby_collector_read(struct ruby_memory target);

struct ruby_sites {
	struct ruby_memory live;
	struct table table;
	struct interner texts;
	size_t text_bytes;
	uint64_t generation;
	struct ruby_collector collector;
	int64_t period;

	/* For the stack that is being named. */
	struct snapshot snapshot;
	prefetch_list renewal_prefetch, no_prefetch;
	bool is_renewal, has_snapshot, has_news;
};

void ruby_sites_init(struct ruby_sites *sites, struct ruby_memory live);
void ruby_sites_deinit(struct ruby_sites *sites);

/* Before each stack, with the state from when it was copied. It may drop all rows and names. */
void ruby_sites_begin(struct ruby_sites *sites, struct ruby_collector collector);
/* Returns a row. `heap` serves the reads that each sample repeats. */
uint32_t ruby_sites_find(struct ruby_sites *sites, struct ruby_site_key key,
			 const struct memory *heap);
/* Returns false if what was read may be of other objects than the stack had. */
bool ruby_sites_end(const struct ruby_sites *sites);

/* Valid until the next search. */
static inline struct ruby_site *ruby_site_at(const struct ruby_sites *sites, uint32_t row)
{
	return table_value(&sites->table, row);
}
