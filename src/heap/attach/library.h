/* One program or library as it lies in a process's memory: where it names the hooked functions. */
#pragma once

#include "base/array.h"
#include "base/interval_tree.h"
#include "heap/hooks.h"
#include "target/memory.h"

/* The symbols that matter besides the hooks. */
enum {
	SYMBOL_CLOCK_GETTIME = HOOK_COUNT,
	SYMBOL_SCHED_GETCPU,
	SYMBOL_LIBC_START_MAIN,
	SYMBOL_R_DEBUG,
	SYMBOL_COUNT,
};

/* A hook, one of those, or else SYMBOL_COUNT. */
int known_symbol(const char *name);

/* A word that holds the address of a hooked function: a GOT slot, a pointer or a symbol's value. */
struct hook_slot {
	uint64_t address;
	enum hook hook;
	bool is_symbol; /* so it lacks the bias, and later libraries are bound by it */
};

struct library {
	uint64_t bias;
	uint64_t dynamic;
	bool is_permanent; /* it came with the program, so dlclose never unmaps it */

	/* The rest is read from its memory. */
	bool is_whole;
	bool has_soname;
	uint64_t debug; /* DT_DEBUG */
	ARRAY(struct hook_slot) slots;
	uint64_t definitions[SYMBOL_COUNT]; /* addresses, or 0 */
	struct interval code;
	struct interval padding; /* from the end of the code to that of its page */
	struct interval relro;
};

/*
 * Reads the program headers at that address, and sets `bias` and `dynamic` unless they are set.
 * With 0 they are taken from an ELF header at the bias.
 */
void library_read_segments(struct library *library, const struct memory *memory, uint64_t headers,
			   size_t count);
/* What cannot be read, as of a library that is being unloaded, is left empty. */
void library_read_symbols(struct library *library, const struct memory *memory);
void library_deinit(struct library *library);
