#include "runtime/v8/frames.h"

#include "base/macros.h"
#include "runtime/v8/heap.h"
#include "unwind/address_space.h"
#include "unwind/arch.h"
#include "unwind/step.h"

/* From the frame pointer. */
enum {
	EXIT_CLOSURE = 24,
	RETURN_ADDRESS = 8,
	CONTEXT_OR_MARKER = -8,
	CLOSURE = -16,
	EXIT_SP = -16,
	BYTECODE = -32,
	BYTECODE_OFFSET = -40,
	RECORD_BYTES = 16,
};

enum {
	MOST_FRAME_BYTES = 8 << 20,
	MOST_FRAME_TYPE = 63,
	SEARCHED_WORDS = 64,
	NEAREST_WORDS = 2,
	COPY_SLACK_BYTES = 256 << 10,
	COMPARED_BYTES = 256,
};

/* Where it cannot map its built-in code a second time, near the compiled code, V8 copies it. */
static bool is_builtins_copy(struct v8_walk *walk, const struct mapping *mapping)
{
	const struct v8_library *library = walk->library;
	uint64_t size = library->builtins_end - library->builtins_start;
	if (mapping->end - mapping->start - size + COPY_SLACK_BYTES > 2 * COPY_SLACK_BYTES)
		return false;
	if (mapping->start == walk->compared_start)
		return walk->is_copy;
	uint8_t first[COMPARED_BYTES];
	size_t available;
	const uint8_t *own =
		image_bytes_at(walk->runtime->image, library->builtins_start, &available);
	walk->compared_start = mapping->start;
	walk->is_copy = own &&
			memory_read(walk->runtime->memory, mapping->start, first, sizeof first) &&
			memmem(own, MIN(available, COPY_SLACK_BYTES), first, sizeof first);
	return walk->is_copy;
}

static bool is_builtin(struct v8_walk *walk, const struct walk_cursor *cursor)
{
	if (!cursor->region->module)
		return is_builtins_copy(walk, &cursor->region->mapping);
	bool has_table = cursor->rule->kind != RULE_NONE && !(cursor->rule->flags & RULE_GUESSED);
	return cursor->region->image == walk->runtime->image && !has_table &&
	       cursor_pc(cursor) >= walk->library->builtins_start &&
	       cursor_pc(cursor) < walk->library->builtins_end;
}

static int type_of_marker(uint64_t word)
{
	return word % 2 == 0 && word / 2 <= MOST_FRAME_TYPE ? (int)(word / 2) : 0;
}

/* A waiting thread shows no frame pointer, but the frame that left V8's code has saved its SP. */
static bool find_exit_frame(struct walker *walker, uint64_t sp, uint64_t *fp)
{
	uint64_t saved, marker;
	for (*fp = sp - EXIT_SP; *fp < sp + SEARCHED_WORDS * sizeof saved; *fp += sizeof saved)
		if (stack_read(&walker->stack, *fp + EXIT_SP, &saved) &&
		    saved - sp <= sizeof saved &&
		    stack_read(&walker->stack, *fp + CONTEXT_OR_MARKER, &marker) &&
		    type_of_marker(marker) != 0)
			return true;
	return false;
}

static uint64_t slot(struct walker *walker, uint64_t sp, uint64_t address)
{
	uint64_t word;
	return address >= sp && stack_read(&walker->stack, address, &word) ? word : 0;
}

static void add_return(struct v8_walk *walk, struct walker *walker, struct v8_frame *frame,
		       uint64_t word)
{
	word = arch_strip_pac(word & ~walker->source->pac_mask);
	const struct region *region = address_space_find(walker->space, word);
	if (region && !region->module && frame->return_count < V8_MOST_RETURNS &&
	    !is_builtins_copy(walk, &region->mapping))
		frame->returns[frame->return_count++] =
			(struct v8_code_address){word - 1, region->mapping.start, true};
}

/* The likeliest come first. Code that moves its arguments keeps the address in a register. */
static void list_returns(struct v8_walk *walk, struct walker *walker,
			 const struct walk_cursor *cursor, uint64_t fp, struct v8_frame *frame)
{
	const struct registers *registers = &cursor->registers;
	uint64_t at = frame->sp, end = MIN(fp, at + SEARCHED_WORDS * sizeof at);
#if ARCH_HAS_LINK_REGISTER
	if (frame->is_interrupted && registers_has(registers, REGISTER_LR))
		add_return(walk, walker, frame, registers->values[REGISTER_LR]);
#endif
	for (; at < MIN(end, frame->sp + NEAREST_WORDS * sizeof at); at += sizeof at)
		add_return(walk, walker, frame, slot(walker, frame->sp, at));
	frame->has_likely_return = frame->is_interrupted && frame->return_count > 0;
	for (unsigned i = 0; frame->is_interrupted && i < REGISTER_PC; i++)
		if (registers_has(registers, i))
			add_return(walk, walker, frame, registers->values[i]);
	for (; at < end; at += sizeof at)
		add_return(walk, walker, frame, slot(walker, frame->sp, at));
}

/* The interpreter saves its offset only for a call. V8 and DWARF number these registers alike. */
static int live_offset(const struct v8_layout *layout, const struct registers *registers,
		       uint64_t bytecode)
{
	enum { MOST_OFFSET = 1 << 24 };
	if (!registers_has(registers, layout->bytecode_register) ||
	    !registers_has(registers, layout->bytecode_offset_register) ||
	    registers->values[layout->bytecode_register] != bytecode)
		return -1;
	uint64_t offset = registers->values[layout->bytecode_offset_register];
	return offset < MOST_OFFSET && (int)offset >= layout->bytecode.start - 1 ? (int)offset : -1;
}

static void read_slots(struct v8_walk *walk, struct walker *walker,
		       const struct walk_cursor *cursor, uint64_t fp, struct v8_frame *frame)
{
	const struct v8_layout *layout = &walk->library->layout;
	uint64_t sp = frame->sp, first = slot(walker, sp, fp + CONTEXT_OR_MARKER);
	frame->type = type_of_marker(first);
	if (frame->type == layout->frame_type.builtin_exit)
		frame->closure = slot(walker, sp, fp + EXIT_CLOSURE);
	if (frame->type != 0)
		return;
	if (!v8_is_pointer(first) || fp + CLOSURE < sp) {
		frame->type = -1;
		return;
	}
	frame->closure = slot(walker, sp, fp + CLOSURE);
	frame->bytecode = slot(walker, sp, fp + BYTECODE);
	int offset = v8_small_integer(slot(walker, sp, fp + BYTECODE_OFFSET));
	if (frame->is_interrupted && offset > 0) {
		int live = live_offset(layout, &cursor->registers, frame->bytecode);
		offset = live >= 0 ? live : offset;
	}
	/* It counts from the tagged pointer, and is one less at the function's entry. */
	int start = layout->bytecode.start - 1;
	frame->bytecode_offset = offset >= start - 1 ? MAX(offset - start, 0) : -1;
	if (frame->is_interrupted || (!frame->code.address && (frame->is_innermost || offset < 0)))
		list_returns(walk, walker, cursor, fp, frame);
}

enum step v8_step(struct v8_walk *walk, struct walker *walker, const struct walk_cursor *cursor,
		  struct registers *caller)
{
	bool is_built_in = cursor->region && is_builtin(walk, cursor);
	if (!is_built_in && (!cursor->region || cursor->region->module))
		return STEP_DECLINED;
	uint64_t sp = cursor_sp(cursor), fp = cursor->registers.values[REGISTER_FP], record[2];
	if (!registers_has(&cursor->registers, REGISTER_FP) && !find_exit_frame(walker, sp, &fp))
		return STEP_NEEDS_REGISTERS;
	if (fp - sp > MOST_FRAME_BYTES || fp % sizeof fp != 0)
		return is_built_in ? STEP_LOST : STEP_DECLINED;
	enum step step = step_load(walker, fp, &record[0]);
	if (step == STEP_DONE)
		step = step_load(walker, fp + RETURN_ADDRESS, &record[1]);
	if (step != STEP_DONE)
		return step;
	registers_set(caller, REGISTER_FP, record[0]);
	registers_set(caller, REGISTER_PC, record[1]);
	registers_set(caller, REGISTER_SP, fp + RECORD_BYTES);
	/* Code that C++ calls may have saved registers above its frame record. */
	CONTAINER_OF(caller, struct walk_cursor, registers)->sp_is_estimate =
		!ARCH_FRAME_RECORD_ENDS_FRAME;
	if (walker->is_trial)
		return STEP_DONE;

	struct v8_frame *frame = array_append(&walk->frames);
	*frame = (struct v8_frame){.sp = sp,
				   .is_interrupted = !cursor->pc_is_return_address,
				   .is_innermost = !cursor->found_by_runtime};
	if (!is_built_in)
		frame->code = (struct v8_code_address){
			cursor_pc(cursor) - cursor->pc_is_return_address,
			cursor->region->mapping.start, cursor->pc_is_return_address};
	read_slots(walk, walker, cursor, fp, frame);
	return STEP_DONE;
}
