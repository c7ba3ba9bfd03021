/* The chain of frames, from the running one to the outermost. */
#pragma once

#include "base/array.h"
#include "runtime/php/engine.h"

struct php_link {
	uint64_t frame;
	uint64_t function;
	uint64_t opline;    /* as last saved, which in the leaf may be long ago */
	bool is_entry;	    /* a call of execute_ex began with it */
	bool is_script;	    /* as opposed to a function */
	bool is_delegating; /* a generator that stands at a `yield from` */
};

/* All zeros is empty. */
struct php_chain {
	ARRAY(struct php_link) links; /* leaf first */
	bool is_broken;		      /* it ends in garbage */
	bool is_too_long;
};

void php_chain_read(struct php_chain *chain, const struct php_engine *engine,
		    const struct memory *memory);
/* Keeps the outer frames that a later reading shows at the same calls. Returns whether all are. */
bool php_chain_confirm(struct php_chain *chain, const struct php_chain *later);
