/*
 * A cache of decoded code objects, by address. The target frees them and reuses the addresses, so
 * each use is preceded by a check that the object is still the same.
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "runtime/python/objects.h"
#include "runtime/python/positions.h"

/*
 * Data that rarely changes is checked once in each period, so rates above 10 kHz skip some checks.
 */
#define CHECK_PERIOD_NSEC (100 * NSEC_PER_USEC)

/* The fields of a code object that do not change while it lives. It has no padding. */
struct code_identity {
	uint64_t type, name, path, line_table;
	uint64_t instructions; /* 0 where the bytecode is an object of its own */
	int32_t first_line;
	uint32_t version; /* unique to the object, unless it is 0 */
};

/* For a code object without a version: the start of its name, path or line table, as loaded. */
struct code_fingerprint {
	uint64_t address;
	size_t size;
	uint8_t *bytes;
};

struct python_code {
	uint64_t address;
	struct code_identity identity;
	ARRAY(struct code_fingerprint) fingerprints;
	uint64_t last_read;		   /* the number of the latest read that checked it */
	int64_t first_period, last_period; /* of its checks; 0 before the first */
	bool address_reused;		   /* it replaced other code, or has been replaced */

	char *name;
	char *path;
	int32_t first_traceable;   /* a frame that is not yet at this instruction is being set up */
	ARRAY(uint8_t) line_table; /* until it is decoded */
	position_table positions;
	int64_t latest_instruction; /* a caller stays at one instruction for many samples */
	struct position_range *latest_range;
	struct position_range start;   /* for a frame that has run no instruction yet */
	struct position_range unknown; /* for an instruction that the table does not cover */
};

/* All zeros is empty. */
struct code_cache {
	struct map by_address;
	uint64_t code_type; /* once it is known */
	uint64_t last_sweep;
	size_t sweep_count;
	size_t bytes; /* of all the names and tables that were loaded since it was last empty */
};

void code_cache_deinit(struct code_cache *cache);
/*
 * Bounds the cache. When it has doubled, this drops the code that no read has used since the last
 * sweep. When too many bytes have been loaded, it drops everything.
 */
void code_cache_sweep(struct code_cache *cache, uint64_t read);

/* Returns NULL if it is not cached. The result has not been checked against the target. */
struct python_code *code_cache_find(const struct code_cache *cache, uint64_t address);
/*
 * Reads the object and replaces what was cached for its address. NULL if it is not code,
 * or if a corrupt target has filled the cache within one read.
 */
struct python_code *code_cache_load(struct code_cache *cache, struct python_memory target,
				    uint64_t address);

/* True if the object at its address is still this one. */
bool code_check(struct python_code *code, struct python_memory target, int64_t period);
/* True once the code has lasted so long that its check can wait until the thread has gone on. */
bool code_is_stable(const struct python_code *code);

/* Never NULL: at worst it is `&code->unknown`. */
struct position_range *code_position(struct python_code *code, const struct python_layout *layout,
				     int64_t instruction);
