/* opcache, which exports none of its state. */
#pragma once

#include "runtime/php/engine.h"

/*
 * The address of a byte that is set while the process has opcache's lock, as it does to compile
 * with the JIT or to store a script. It is 0 without opcache.
 */
uint64_t php_find_opcache_lock(const struct php_engine *engine, const struct memory *memory);
