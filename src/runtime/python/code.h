/*
 * Code objects, each decoded once. An address is no identity: the target frees them and puts
 * others in their place, so each use is preceded by a check that it is still the same one.
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "runtime/python/objects.h"
#include "runtime/python/positions.h"

/* What hardly ever changes is checked once in each era, so rates above 10 kHz skip some checks. */
#define ERA_NSEC (100 * NSEC_PER_USEC)

/* The fields of a code object that do not change while it lives. It has no padding. */
struct code_identity {
	uint64_t type, name, path, line_table;
	uint64_t instructions; /* 0 where the bytecode is an object of its own */
	int32_t first_line;
	uint32_t version; /* unique to the object, unless it is 0 */
};

/* Without a version, the objects that it points to must have kept their contents too. */
struct code_witness {
	uint64_t address;
	size_t size;
	uint8_t *bytes;
};

struct python_code {
	uint64_t address;
	struct code_identity identity;
	ARRAY(struct code_witness) witnesses;
	uint64_t last_read;	     /* the number of the latest read that checked it */
	int64_t first_era, last_era; /* of its checks; 0 before the first */
	bool address_reused;	     /* by this code object or by its successor */

	char *name;
	char *path;
	int32_t first_traceable;   /* a frame that is not yet at this instruction is being set up */
	ARRAY(uint8_t) line_table; /* until it is decoded */
	position_table positions;
	int64_t latest_instruction; /* a caller is found at the same place again and again */
	struct position_run *latest_run;
	struct position_run start;   /* for a frame that has run no instruction yet */
	struct position_run unknown; /* for an instruction that the table does not cover */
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
/* Once the cache has grown enough, drops what no read has used since the last time. */
void code_cache_sweep(struct code_cache *cache, uint64_t read);

/* Unchecked. NULL if it is not cached. */
struct python_code *code_cache_find(const struct code_cache *cache, uint64_t address);
/*
 * Reads the object and replaces what was cached for its address. NULL if it is not code,
 * or if a corrupt target has filled the cache within one read.
 */
struct python_code *code_cache_load(struct code_cache *cache, struct python_memory target,
				    uint64_t address);

/* True if the object at its address is still this one. */
bool code_check(struct python_code *code, struct python_memory target, int64_t era);
/* True once it has lasted so long that it will hardly be replaced in the next microseconds. */
bool code_is_settled(const struct python_code *code);

/* Never NULL: at worst it is `&code->unknown`. */
struct position_run *code_position(struct python_code *code, const struct python_layout *layout,
				   int64_t instruction);
