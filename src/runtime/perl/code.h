/*
 * Subs and statements, cached by address. Perl reuses addresses at once, so each use is checked:
 * while the thread stands still or, for code that is likely to stay, after it has gone on.
 */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "runtime/perl/lines.h"

/* What a sub or a statement has that a successor at its address would not. */
struct perl_identity {
	uint64_t words[4];
};

struct perl_code {
	uint64_t address;
	bool is_sub;
	struct perl_identity identity;
	uint64_t last_read;
	bool is_stable;	  /* its check can wait */
	bool has_changed; /* an earlier one at this address was taken for stable */
	bool is_mutable;  /* its identity proves nothing, so it is loaded at each read */

	uint64_t slab;	  /* the same for a sub and its statements; or 0 */
	const char *path; /* these two are interned */

	const char *name; /* this and the next of a sub */
	bool is_begin;

	uint32_t line;	/* the rest of a statement */
	bool is_in_sub; /* it has been seen to be a sub's, and so is no top-level code */
	bool has_read_lines;
	perl_line_table lines;
};

/* All zeros, once `memos` is set. */
struct perl_code_cache {
	struct map subs, statements;
	struct interner texts;
	struct table memos;
	size_t bytes;

	uint64_t read;
	const struct memory *running;
	ARRAY(struct perl_code *) unchecked;
};

void perl_code_cache_deinit(struct perl_code_cache *cache);

/*
 * Starts the read of a stack. Pointers from earlier ones end here. `running` is the live memory of
 * a thread that does not stand still, or else NULL.
 */
void perl_code_begin_read(struct perl_code_cache *cache, const struct memory *running);
/* These return NULL if there is no such thing at that address. */
struct perl_code *perl_code_find_sub(struct perl_code_cache *cache, struct perl_memory target,
				     uint64_t address);
struct perl_code *perl_code_find_statement(struct perl_code_cache *cache, struct perl_memory target,
					   uint64_t address, bool is_likely_to_stay);
/* Whether all that was left unchecked is still the same. */
bool perl_code_check(struct perl_code_cache *cache, struct perl_memory target);

/* Fills the statement's `lines`, if it still lives. The thread may be running. */
void perl_code_read_lines(struct perl_code_cache *cache, struct perl_code *statement,
			  const struct memory *live, const struct perl_build *build);
