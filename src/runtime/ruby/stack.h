/* A copy of the stack of the fiber that a thread runs, and the frames in it. */
#pragma once

#include "base/array.h"
#include "runtime/ruby/vm.h"

/* The start of an execution context. Values grow up its stack, and control frames down. */
struct ruby_context {
	uint64_t stack, stack_words, leaf, tag, interrupts, fiber, thread;
};

struct ruby_control_frame {
	uint64_t pc, sp, iseq, self, environment;
};

/* Returns false if the thread has no stack. */
bool ruby_context_read(struct ruby_context *context, struct ruby_memory target, uint64_t thread);
bool ruby_context_is_sound(const struct ruby_context *context, const struct ruby_layout *layout);

static inline uint64_t ruby_context_end(const struct ruby_context *context)
{
	return context->stack + context->stack_words * RUBY_WORD;
}

/* Reused from copy to copy. All zeros is empty. */
struct ruby_stack {
	struct ruby_context context;
	ARRAY(struct ruby_control_frame) frames; /* leaf first */
	ARRAY(uint8_t) bytes;			 /* of control frames, and then of values */
	uint64_t values;			 /* the address of those values */
	bool truncated;
};

void ruby_stack_deinit(struct ruby_stack *stack);

bool ruby_stack_copy(struct ruby_stack *stack, struct ruby_memory target, uint64_t thread);
/* Whether any frame is one that a backtrace would show. */
bool ruby_stack_runs_code(const struct ruby_stack *stack);
/* Whether the leaf is left over from an earlier call, by where the newest environment lies. */
bool ruby_stack_has_old_leaf(const struct ruby_stack *stack);
/* Drops the inner frames that a later copy does not have. Returns whether there were any. */
bool ruby_stack_confirm(struct ruby_stack *stack, const struct ruby_stack *later);

enum ruby_frame_kind {
	RUBY_FRAME_GARBAGE,
	RUBY_FRAME_HIDDEN,
	RUBY_FRAME_C,
	RUBY_FRAME_ISEQ,
	RUBY_FRAME_HANDLER, /* `rescue` or `ensure`, which is a part of its caller */
};

struct ruby_frame {
	enum ruby_frame_kind kind;
	bool is_entry;
	uint64_t method; /* an entry, special variables that hold one, or something else */
};

/* An environment that a closure has captured is not in the copy, and comes from `heap`. */
struct ruby_frame ruby_stack_frame(const struct ruby_stack *stack,
				   const struct ruby_control_frame *control,
				   const struct memory *heap);
