/* What a walk of a native stack is given, and what it finds. */
#pragma once

#include "base/array.h"
#include "image/image.h"
#include "target/memory.h"
#include "target/registers.h"

/* Stack memory as it was when the registers were read. */
struct stack_copy {
	uint64_t address;
	const void *bytes;
	size_t size;
};

struct managed_code;

struct walk_input {
	pid_t tid;
	int64_t time_nsec; /* of the registers; 0 for now */
	struct registers registers;
	const struct stack_copy *copies;
	size_t copy_count;
	uint64_t sampled_end;	     /* unless 0, the stack from here up is of a later moment */
	const struct memory *memory; /* the live process, for code and unwind tables */
	const struct managed_code *managed; /* or NULL */
	bool held; /* the thread is not running, so stack beyond the copies may be read too */
};

struct native_frame {
	struct image *image; /* NULL outside every code region; never for a return address */
	uint64_t address;    /* in the image; for a caller, within its call instruction */
	uint64_t sp;	     /* the frame's locals lie from here up to the next frame's sp */
	bool is_managed;
	bool follows_gap; /* native frames below it were lost */
};

enum walk_end {
	WALK_ROOT,
	WALK_NEEDS_STACK,     /* `missing_address` lies outside the copies */
	WALK_NEEDS_REGISTERS, /* with all registers known it would go further */
	WALK_LOST,
};

/* Reused from walk to walk; all zeros at first. */
struct walk {
	ARRAY(struct native_frame) frames; /* leaf first; at least one */
	enum walk_end end;
	uint64_t missing_address;
	uint64_t late_address; /* the first that it wanted from `sampled_end` up, or 0 */
	uint64_t stack_end;    /* just past the last byte of stack that the walk read */
	int64_t replaced_at; /* a copy from before this time may be of other code than the walk's */
	bool used_libunwind;
	bool used_frame_pointer; /* or any other guess, such as a rule inferred from code */
	bool recovered_register;
	bool switched_stacks;
};
