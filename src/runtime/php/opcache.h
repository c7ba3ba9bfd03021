/* opcache, which exports none of its state. */
#pragma once

#include "runtime/php/engine.h"

struct php_opcache {
	/* A byte that is set while the process has the lock: for the JIT, or to store a script. */
	uint64_t lock; /* or 0 */
	/* These two are true if in doubt. */
	bool has_jit_buffer;
	bool is_jit_enabled; /* only a program that disables it as it runs has JIT code without */
};

struct php_opcache php_opcache_find(const struct php_engine *engine, const struct memory *memory);
