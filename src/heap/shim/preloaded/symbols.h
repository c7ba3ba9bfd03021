/*
 * A library that is loaded with RTLD_DEEPBIND, and dlsym on a handle, find the allocator's own
 * symbols before the shim's. So those are changed in memory to name the wrappers too.
 */
#pragma once

/* After next_find. */
void symbols_redirect(void);
