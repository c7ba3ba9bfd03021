#include "runtime/ruby/stack.h"

#include "base/macros.h"

#include <string.h>

enum { DEPTH_LIMIT = 1 << 14, VALUES_LIMIT = 8 << 20, NESTING_LIMIT = 256 };

/* An environment's address is that of its `flags`. Its variables come before these words. */
struct ruby_environment {
	uint64_t method, outer, flags;
};

enum {
	BEFORE_FLAGS = offsetof(struct ruby_environment, flags),
	OUTER_TAG_MASK = 3,
	IS_OUTERMOST = 0x2,
	IS_ENTRY = 0x20,
	IS_IN_C = 0x80,

	KIND_MASK = 0x7fff0001,
	KIND_METHOD = 0x11110001,
	KIND_BLOCK = 0x22220001,
	KIND_CLASS = 0x33330001,
	KIND_TOP = 0x44440001,
	KIND_C_METHOD = 0x55550001,
	KIND_C_BLOCK = 0x66660001,
	KIND_EVAL = 0x77770001,
	KIND_RESCUE = 0x78880001,
	KIND_DUMMY = 0x79990001,
};

bool ruby_context_read(struct ruby_context *context, struct ruby_memory target, uint64_t thread)
{
	const struct ruby_layout *layout = target.vm->layout;
	uint64_t address = ruby_word(target, thread + layout->thread.context);
	if (!address || !memory_read(target.memory, address, context, sizeof *context))
		return false;
	return context->thread == thread && context->stack;
}

bool ruby_context_is_sound(const struct ruby_context *context, const struct ruby_layout *layout)
{
	uint64_t end = ruby_context_end(context);
	return context->stack < context->leaf && context->leaf < end &&
	       (end - context->leaf) % layout->frame_size == 0;
}

void ruby_stack_deinit(struct ruby_stack *stack)
{
	array_deinit(&stack->frames);
	array_deinit(&stack->bytes);
}

static bool read_bytes(struct ruby_stack *stack, struct ruby_memory target, uint64_t address,
		       size_t size)
{
	array_reserve(&stack->bytes, size);
	stack->bytes.count = size;
	return size == 0 || memory_read(target.memory, address, stack->bytes.items, size);
}

bool ruby_stack_copy(struct ruby_stack *stack, struct ruby_memory target, uint64_t thread)
{
	struct ruby_context *context = &stack->context;
	if (!ruby_context_read(context, target, thread) ||
	    !ruby_context_is_sound(context, target.vm->layout))
		return false;
	/* The outermost frame runs nothing. */
	size_t size = target.vm->layout->frame_size;
	size_t count = (ruby_context_end(context) - context->leaf) / size - 1;
	stack->truncated = count > DEPTH_LIMIT;
	count = MIN(count, DEPTH_LIMIT);
	if (!read_bytes(stack, target, context->leaf, count * size))
		return false;
	array_reserve(&stack->frames, count);
	stack->frames.count = count;
	uint64_t top = context->stack;
	for (size_t i = 0; i < count; i++) {
		struct ruby_control_frame *frame = &stack->frames.items[i];
		memcpy(frame, stack->bytes.items + i * size, sizeof *frame);
		if (frame->environment < context->leaf)
			top = MAX(top, frame->environment + RUBY_WORD);
	}
	size_t values_size = MIN(top - context->stack, VALUES_LIMIT);
	stack->values = top - values_size;
	return read_bytes(stack, target, stack->values, values_size);
}

bool ruby_stack_runs_code(const struct ruby_stack *stack)
{
	array_for_each (frame, &stack->frames)
		if (frame->pc || !frame->iseq)
			return true;
	return false;
}

static bool find_in_copy(const struct ruby_stack *stack, uint64_t address,
			 struct ruby_environment *environment)
{
	uint64_t offset = address - BEFORE_FLAGS - stack->values;
	if (offset >= stack->bytes.count || stack->bytes.count - offset < sizeof *environment)
		return false;
	memcpy(environment, stack->bytes.items + offset, sizeof *environment);
	return true;
}

bool ruby_stack_has_old_leaf(const struct ruby_stack *stack)
{
	const struct ruby_control_frame *frames = stack->frames.items;
	struct ruby_environment found;
	if (stack->frames.count < 2 || !find_in_copy(stack, frames[0].environment, &found))
		return false;
	for (uint64_t at = frames[1].sp + BEFORE_FLAGS;
	     at < frames[0].environment && find_in_copy(stack, at, &found); at += RUBY_WORD)
		if (found.flags == (KIND_METHOD | IS_OUTERMOST) ||
		    found.flags == (KIND_C_METHOD | IS_OUTERMOST | IS_IN_C))
			return true;
	return frames[0].environment < frames[1].sp;
}

/* Frames of C methods differ only in their environments. */
static bool is_same_call(const struct ruby_stack *stack, const struct ruby_control_frame *frame,
			 const struct ruby_stack *later, const struct ruby_control_frame *other)
{
	struct ruby_environment first = {0}, second = {0};
	find_in_copy(stack, frame->environment, &first);
	find_in_copy(later, other->environment, &second);
	return frame->iseq == other->iseq && frame->environment == other->environment &&
	       first.method == second.method;
}

bool ruby_stack_confirm(struct ruby_stack *stack, const struct ruby_stack *later)
{
	struct ruby_control_frame *frames = stack->frames.items;
	size_t count = stack->frames.count, kept = 0;
	while (kept < MIN(count, later->frames.count)) {
		const struct ruby_control_frame *frame = &frames[count - 1 - kept];
		const struct ruby_control_frame *other =
			&later->frames.items[later->frames.count - 1 - kept];
		if (!is_same_call(stack, frame, later, other))
			break;
		kept++;
		if (frame->iseq && frame->pc != other->pc)
			break;
	}
	if (kept < count)
		memmove(frames, frames + count - kept, kept * sizeof *frames);
	stack->frames.count = kept;
	return kept < count;
}

static bool read_environment(const struct ruby_stack *stack, uint64_t address,
			     const struct memory *heap, struct ruby_environment *environment)
{
	if (address >= stack->context.stack && address < ruby_context_end(&stack->context))
		return find_in_copy(stack, address, environment);
	return memory_read(heap, address - BEFORE_FLAGS, environment, sizeof *environment);
}

/* Compiled code leaves old words in a control frame, so only the flags tell its kind. */
static enum ruby_frame_kind kind_of(uint64_t flags, const struct ruby_control_frame *control)
{
	switch (flags & KIND_MASK) {
	case KIND_METHOD:
	case KIND_BLOCK:
	case KIND_CLASS:
	case KIND_EVAL:
		return RUBY_FRAME_ISEQ;
	case KIND_TOP: /* without a PC, it stands for the start of an extension */
		return control->pc ? RUBY_FRAME_ISEQ : RUBY_FRAME_HIDDEN;
	case KIND_RESCUE:
		return RUBY_FRAME_HANDLER;
	case KIND_C_METHOD:
		return RUBY_FRAME_C;
	case KIND_C_BLOCK:
	case KIND_DUMMY:
		return RUBY_FRAME_HIDDEN;
	default:
		return RUBY_FRAME_GARBAGE;
	}
}

struct ruby_frame ruby_stack_frame(const struct ruby_stack *stack,
				   const struct ruby_control_frame *control,
				   const struct memory *heap)
{
	struct ruby_environment environment;
	if (!read_environment(stack, control->environment, heap, &environment))
		return (struct ruby_frame){.kind = RUBY_FRAME_GARBAGE};
	struct ruby_frame frame = {.kind = kind_of(environment.flags, control)};
	if (frame.kind == RUBY_FRAME_GARBAGE || frame.kind == RUBY_FRAME_HIDDEN)
		return frame;
	frame.is_entry = environment.flags & IS_ENTRY;
	/* A block is named after the method that it is written in. */
	for (int level = 0; !(environment.flags & IS_OUTERMOST); level++)
		if (level == NESTING_LIMIT ||
		    !read_environment(stack, environment.outer & ~(uint64_t)OUTER_TAG_MASK, heap,
				      &environment))
			return (struct ruby_frame){RUBY_FRAME_GARBAGE, .is_entry = frame.is_entry};
	frame.method = environment.method;
	return frame;
}
