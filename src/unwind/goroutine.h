/* Finds the goroutine for which a thread works on Go's system stack. */
#pragma once

#include "target/memory.h"
#include "target/registers.h"

/* Where Go code keeps its current g. */
#if defined(__x86_64__)
enum { REGISTER_GO_G = 14 };
#elif defined(__aarch64__)
enum { REGISTER_GO_G = 28 };
#endif

/*
 * Gives the registers with which the goroutine will go on. `g` is any g of the thread, which
 * stands still, and `system_sp` lies on its system stack. Fails if it has no goroutine.
 */
bool goroutine_registers(const struct memory *memory, uint64_t g, uint64_t system_sp,
			 struct registers *registers);

/*
 * Whether the goroutine is known to have left the call for which its thread was on the system stack
 * at `sp`. That call's `frame_record`, on the goroutine's stack, then leads to other callers.
 */
bool goroutine_has_gone_on(const struct memory *memory, uint64_t g, uint64_t sp,
			   uint64_t frame_record);
