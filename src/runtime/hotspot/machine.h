/* What HotSpot's generated code looks like on this processor. */
#pragma once

#include "image/image.h"
#include "target/registers.h"

/* A register plus an offset, or the word at that address. */
struct hotspot_operand {
	uint8_t base;
	bool is_loaded;
	int32_t offset;
};

#define HOTSPOT_SUM(base, offset) ((struct hotspot_operand){base, false, offset})
#define HOTSPOT_WORD_AT(base, offset) ((struct hotspot_operand){base, true, offset})

/* Where the caller's registers are. */
struct hotspot_exit {
	struct hotspot_operand pc, sp, fp;
};

/* The slots of an interpreted frame, and the call stub's, count in bytes from the frame pointer. */
enum { HOTSPOT_SENDER_SP_SLOT = -8, HOTSPOT_METHOD_SLOT = -24 };

#if defined(__x86_64__)
enum { HOTSPOT_BYTECODE_SLOT = -64, HOTSPOT_BYTECODE_REGISTER = 13, HOTSPOT_CALL_BYTES = 8 };
enum { HOTSPOT_CALL_WRAPPER_SLOT = -48 };
#elif defined(__aarch64__)
enum { HOTSPOT_BYTECODE_SLOT = -72, HOTSPOT_BYTECODE_REGISTER = 22, HOTSPOT_CALL_BYTES = 0 };
enum { HOTSPOT_CALL_WRAPPER_SLOT = -64 };
#endif

struct hotspot_instruction {
	enum {
		HOTSPOT_PLAIN,
		HOTSPOT_CALL,
		HOTSPOT_JUMP,
		HOTSPOT_BRANCH,
		HOTSPOT_RETURN,
		HOTSPOT_OPAQUE, /* a trap, garbage, or an SP that is computed */
	} effect;
	uint64_t next;
	uint64_t target; /* 0 if it is computed */
	int64_t sp_change;
};

struct hotspot_instruction hotspot_decode(const struct image *code, uint64_t pc);

/* Where it goes on unless it branches; 0 if that is not known. */
static inline uint64_t hotspot_successor(struct hotspot_instruction instruction)
{
	return instruction.effect == HOTSPOT_JUMP ? instruction.target : instruction.next;
}

/* Of code that has only just been called. */
struct hotspot_exit hotspot_frameless_exit(void);

enum { HOTSPOT_MOST_EXITS = 5 };

/* Those that an adapter has at one instruction or another. Returns how many there are. */
size_t hotspot_adapter_exits(struct hotspot_exit exits[HOTSPOT_MOST_EXITS]);

/*
 * These two are for a thread that was interrupted in the interpreter, and return false if the frame
 * pointer is that of a whole frame of its own. The first is for a codelet that enters methods.
 */
bool hotspot_is_entering(const struct image *code, uint64_t start, uint64_t end,
			 const struct registers *registers, struct hotspot_exit *exit);
bool hotspot_is_leaving(const struct image *code, uint64_t pc, struct hotspot_exit *exit);

/* The address in a pointer of the generational ZGC. */
uint64_t hotspot_uncolored(uint64_t pointer);
