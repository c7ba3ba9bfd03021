/* What the unwinder needs to know of a processor's machine code. Addresses are an image's own. */
#pragma once

#include "base/array.h"
#include "image/image.h"
#include "target/memory.h"
#include "unwind/rule.h"

/*
 * ARCH_KEPT_REGISTERS survive a call unless a table says otherwise. They are more than the ABI's
 * callee-saved ones, because hand-written code keeps its CFA in any register that it knows its
 * callees preserve. ARCH_FRAME_RECORD_ENDS_FRAME is true if the caller's SP lies right above the
 * saved FP and PC. ARCH_HAS_LINK_REGISTER is true if a call leaves its return address in a
 * register.
 */
#if defined(__x86_64__)
#define ARCH_KEPT_REGISTERS (REGISTER_BIT(REGISTER_PC) - 1)
#define ARCH_FRAME_RECORD_ENDS_FRAME true
#define ARCH_HAS_LINK_REGISTER false
#elif defined(__aarch64__)
#define ARCH_KEPT_REGISTERS (REGISTER_BIT(REGISTER_LR) - 1)
#define ARCH_FRAME_RECORD_ENDS_FRAME false
#define ARCH_HAS_LINK_REGISTER true
#endif

/* A return address without its pointer authentication code. */
uint64_t arch_strip_pac(uint64_t address);

bool arch_follows_call(const struct image *image, uint64_t pc);
/* True after the traps that fill the gaps between functions. */
bool arch_follows_padding(const struct image *image, uint64_t pc);
bool arch_follows_system_call(const struct image *image, uint64_t pc);

/*
 * Recognises the code that signal handlers and coroutines return to. Its unwind tables are not
 * reliable.
 */
bool arch_trampoline_rule(const struct image *image, uint64_t pc, struct rule *rule);
/* For a return address only. */
bool arch_is_fiber_end(const struct image *image, uint64_t pc);
/* The rule of code that has only just been called. It is a guess. */
struct rule arch_entry_rule(void);
/* Infers a rule from machine code that has no unwind table. */
bool arch_infer_rule(struct image *image, uint64_t pc, bool is_return_address, struct rule *rule);
/*
 * The same for generated code, if it stopped before its frame was set up or after it was removed.
 */
bool arch_infer_jit_rule(const struct memory *memory, uint64_t pc, struct rule *rule);
/* True for a thread that has been created but has not left the system call's wrapper yet. */
bool arch_is_new_thread(const struct image *image, uint64_t pc, const struct registers *registers);
/* The rule of a Go function that has moved the stack pointer down by `depth`. */
struct rule arch_go_rule(int32_t depth);

/* Where a function keeps its frame pointer, relative to its stack pointer at some PC. */
struct frame_shape {
	uint64_t setup; /* the instruction that sets the frame pointer */
	uint32_t least_distance;
	uint32_t slack; /* how much greater the distance may be: 0 in a frame of fixed size */
};

bool arch_frame_shape(const struct image *image, uint64_t pc, struct frame_shape *shape);

/* Where control goes from a call, or from a function by a tail call. */
struct jump_destination {
	enum {
		GOES_NOWHERE_ELSE,
		GOES_TO_ADDRESS,
		GOES_THROUGH_POINTER, /* which is stored at the address */
		GOES_ANYWHERE,
	} kind;
	uint64_t address;
};

/* The target of the call that precedes a return address; GOES_NOWHERE_ELSE if there is no call. */
struct jump_destination arch_callee(const struct image *image, uint64_t return_address);
/*
 * Follows the function at `entry` and its tail calls. The result is GOES_TO_ADDRESS only if it
 * reaches `setup`.
 */
struct jump_destination arch_follow_entry(const struct image *image, uint64_t entry,
					  uint64_t setup);

typedef ARRAY(uint64_t) return_list;

/* Adds the return address of each call that the function at `entry` makes, where leaves need it. */
void arch_list_calls(const struct image *image, uint64_t entry, return_list *returns);
