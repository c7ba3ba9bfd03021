/*
 * Where a process's slots lead: to the original functions, to the gate, or straight to the shim.
 *
 * A slot is changed only while it holds one of those three, so the program's own values stay. The
 * definer's symbols lead to the gate too, and the loader then binds all later libraries there.
 *
 * A write to a library that is being unloaded could land in whatever is mapped there next. So one
 * that is not permanent is written only while the gate is closed and all other slots lead to it:
 * no thread then gets into dlopen, mmap or an allocator.
 */
#pragma once

#include "heap/attach/library_list.h"
#include "heap/writable_memory.h"

struct routes {
	const struct writable_memory *target;
	struct library_list *list;
	uint64_t stubs;			/* the address of the gate's first */
	uint64_t originals[HOOK_COUNT]; /* 0 for a function that is not hooked */
	uint64_t wrappers[HOOK_COUNT];	/* 0 until the shim is mapped */
	bool has_own_malloc;		/* which the program calls directly, so it is not hooked */
};

/* `originals` comes in with those of an earlier attach, or zeros. */
void routes_find_originals(struct routes *routes);

/* These two need the gate closed. */
void routes_lead_to_gate(const struct routes *routes);
void routes_restore(const struct routes *routes);
/* Lets the permanent libraries call the shim without the detour. */
void routes_bypass_gate(const struct routes *routes);
