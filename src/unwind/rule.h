/*
 * How to find the caller's registers from one address of code. As in DWARF, it goes by way of
 * the canonical frame address (CFA): the stack pointer as it was before the call.
 */
#pragma once

#include "target/registers.h"

#include <stddef.h>

enum rule_kind {
	RULE_NONE,	/* nothing is known of this code */
	RULE_SIMPLE,	/* the fields of struct rule describe it */
	RULE_COMPLEX,	/* it needs a DWARF expression that those cannot hold */
	RULE_ROOT,	/* there is no caller */
	RULE_GOROUTINE, /* the caller is the goroutine that switched to Go's system stack */
};

enum rule_flag {
	RULE_GUESSED = 1 << 0,		    /* from the machine code, not from a table */
	RULE_MAY_SWITCH_STACKS = 1 << 1,    /* the caller's frame may be anywhere */
	RULE_CALLER_INTERRUPTED = 1 << 2,   /* the caller's PC is not a return address */
	RULE_TRAMPOLINE = 1 << 3,	    /* a return address that no call instruction left */
	RULE_NOT_A_RETURN_ADDRESS = 1 << 4, /* so the walk has gone wrong */
	RULE_CFA_INDEXED = 1 << 5,
	RULE_CFA_LOADED = 1 << 6,
	RULE_FRAME_RECORD_ONLY = 1 << 7, /* where the frame ends, above the record, is not known */
	RULE_GO_SCHEDULER = 1 << 8,
};

enum { BASE_CFA = REGISTER_COUNT };

/* The caller's register `number` is stored at base + offset, or is that sum itself. */
struct saved_register {
	int32_t offset;
	uint8_t number;
	uint8_t base; /* a register, or BASE_CFA */
	uint16_t is_sum;
};

/* No padding, so that equal rules are stored once. */
struct rule {
	uint32_t flags;
	uint8_t kind;
	uint8_t saved_count;

	/* CFA = base + offset; if INDEXED, + 8 * index; if LOADED, the word there + addend. */
	uint8_t cfa_base;
	uint8_t cfa_index;
	int32_t cfa_offset;
	int32_t cfa_addend;

	uint64_t unchanged; /* the registers that still hold the caller's values, a bit each */
	struct saved_register saved[REGISTER_COUNT]; /* the PC is among them */
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

static inline void rule_save(struct rule *rule, struct saved_register saved)
{
	rule->saved[rule->saved_count++] = saved;
	rule->unchanged &= ~REGISTER_BIT(saved.number);
}

static inline void rule_save_at(struct rule *rule, unsigned number, unsigned base, int32_t offset)
{
	rule_save(rule, (struct saved_register){.number = number, .base = base, .offset = offset});
}

/* The frame pointer points at the caller's frame pointer, and the return address follows. */
static inline struct rule rule_of_frame_pointer(uint32_t flags)
{
	struct rule rule = {.kind = RULE_SIMPLE,
			    .flags = flags | RULE_FRAME_RECORD_ONLY,
			    .cfa_base = REGISTER_FP,
			    .cfa_offset = 16};
	rule_save_at(&rule, REGISTER_PC, BASE_CFA, -8);
	rule_save_at(&rule, REGISTER_FP, BASE_CFA, -16);
	return rule;
}
