#include "runtime/hotspot/callers.h"

#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/nmethod.h"
#include "unwind/address_space.h"
#include "unwind/arch.h"
#include "unwind/jit_rules.h"
#include "unwind/step.h"

enum { WORD = 8, RECORD_BYTES = 2 * WORD, MOST_GUESSED_BYTES = 8 << 10 };

static enum step evaluate(struct walker *walker, const struct registers *registers,
			  struct hotspot_operand operand, uint64_t *value)
{
	if (!registers_has(registers, operand.base))
		return STEP_NEEDS_REGISTERS;
	*value = registers->values[operand.base] + (uint64_t)(int64_t)operand.offset;
	return operand.is_loaded ? step_load(walker, *value, value) : STEP_DONE;
}

static enum step take_exit(struct walker *walker, const struct registers *registers,
			   struct hotspot_exit exit, struct registers *caller)
{
	uint64_t pc, sp, fp;
	enum step step = evaluate(walker, registers, exit.pc, &pc);
	if (step == STEP_DONE)
		step = evaluate(walker, registers, exit.sp, &sp);
	if (step != STEP_DONE)
		return step;
	caller->known = 0;
	registers_set(caller, REGISTER_PC, arch_strip_pac(pc));
	registers_set(caller, REGISTER_SP, sp);
	if (evaluate(walker, registers, exit.fp, &fp) == STEP_DONE)
		registers_set(caller, REGISTER_FP, fp);
	return STEP_DONE;
}

static enum step leave_by(struct hotspot_step *step, struct hotspot_exit exit)
{
	return take_exit(step->walker, &step->cursor.registers, exit, step->caller);
}

/* The frame ends with the caller's frame pointer and the return address. */
static struct hotspot_exit exit_above(uint8_t base, uint32_t depth)
{
	int32_t end = (int32_t)depth;
	return (struct hotspot_exit){HOTSPOT_WORD_AT(base, end - WORD), HOTSPOT_SUM(base, end),
				     HOTSPOT_WORD_AT(base, end - RECORD_BYTES)};
}

static struct hotspot_exit exit_by_frame_pointer(void)
{
	return exit_above(REGISTER_FP, RECORD_BYTES);
}

static bool has_interpreted_frame(struct hotspot_step *step, const struct registers *registers)
{
	uint64_t method;
	enum step result = evaluate(step->walker, registers,
				    HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_METHOD_SLOT), &method);
	if (result != STEP_DONE)
		return result == STEP_NEEDS_STACK &&
		       registers->values[REGISTER_FP] - registers->values[REGISTER_SP] <
			       MOST_GUESSED_BYTES;
	return registers->values[REGISTER_FP] > registers->values[REGISTER_SP] &&
	       hotspot_methods_find(&step->sites->methods, method);
}

static struct hotspot_site *site_of(struct hotspot_step *step, const struct registers *registers)
{
	return hotspot_sites_find(step->sites, registers->values[REGISTER_PC]);
}

static bool is_plausible(struct hotspot_step *step, const struct registers *caller)
{
	uint64_t pc = caller->values[REGISTER_PC];
	if (!hotspot_heap_of(&step->sites->blobs, pc)) {
		const struct region *region = address_space_find(step->walker->space, pc);
		return region && region->module &&
		       arch_follows_call(region->image, pc - region->bias);
	}
	const struct hotspot_site *site = site_of(step, caller);
	if (site && site->blob->kind == BLOB_INTERPRETER)
		return has_interpreted_frame(step, caller);
	return site && (site->can_be_returned_to || !site->blob->method);
}

static bool leads_to_caller(struct hotspot_step *step, struct hotspot_exit exit)
{
	return leave_by(step, exit) == STEP_DONE && is_plausible(step, step->caller);
}

/* The SP matters only to a compiled frame, and a wrong one shows at the frame after that. */
static bool is_sound_guess(struct hotspot_step *step, struct hotspot_exit exit, bool *needs_sp)
{
	if (!leads_to_caller(step, exit) ||
	    step->caller->values[REGISTER_SP] - cursor_sp(&step->cursor) > MOST_GUESSED_BYTES)
		return false;
	const struct hotspot_site *site = site_of(step, step->caller);
	*needs_sp = site && site->blob->method;
	if (!*needs_sp)
		return site || step->frame.site->blob->kind != BLOB_ADAPTER;
	struct registers next = {0};
	return take_exit(step->walker, step->caller, exit_above(REGISTER_SP, site->depth), &next) ==
		       STEP_DONE &&
	       site_of(step, &next) && is_plausible(step, &next);
}

/* Old return addresses lie all over a stack, so it gives up rather than choose between two. */
static enum step guess(struct hotspot_step *step, struct hotspot_exit exits[], size_t count)
{
	if (!has_interpreted_frame(step, &step->cursor.registers))
		exits[count++] = exit_by_frame_pointer();
	struct registers found = {0};
	for (size_t i = 0; i < count; i++) {
		bool needs_sp, is_record = exits[i].pc.base == REGISTER_FP;
		if ((is_record && found.known) || !is_sound_guess(step, exits[i], &needs_sp))
			continue;
		const uint64_t *values = step->caller->values;
		if (found.known && (found.values[REGISTER_PC] != values[REGISTER_PC] ||
				    (needs_sp && found.values[REGISTER_SP] != values[REGISTER_SP])))
			return STEP_LOST;
		if (!found.known)
			found = *step->caller;
	}
	*step->caller = found;
	return found.known ? STEP_DONE : STEP_LOST;
}

static enum step leave_adapter(struct hotspot_step *step)
{
	struct hotspot_exit exits[HOTSPOT_MOST_EXITS + 1];
	return guess(step, exits, hotspot_adapter_exits(exits));
}

static bool follows_inferred_rule(struct hotspot_step *step)
{
	const struct walk_cursor *cursor = &step->cursor;
	struct walker *walker = step->walker;
	const struct rule *rule =
		cursor->region ? jit_rules_get(address_space_jit_rules(walker->space),
					       walker->input->memory, &cursor->region->mapping,
					       cursor_pc(cursor), cursor->pc_is_return_address)
			       : NULL;
	return rule && step_by_rule(walker, cursor, rule, step->caller) == STEP_DONE &&
	       is_plausible(step, step->caller);
}

/* On x86-64 the stub that checks a method after a collection pushes -1 before its frame record. */
static bool is_in_entry_barrier(struct hotspot_step *step)
{
	uint64_t cookie;
	struct hotspot_exit exit = exit_above(REGISTER_FP, RECORD_BYTES + WORD);
	exit.fp = HOTSPOT_WORD_AT(REGISTER_FP, 0);
	return evaluate(step->walker, &step->cursor.registers, HOTSPOT_WORD_AT(REGISTER_FP, WORD),
			&cookie) == STEP_DONE &&
	       cookie == UINT64_MAX && leads_to_caller(step, exit);
}

static enum step leave_stub(struct hotspot_step *step)
{
	uint32_t frame_bytes = step->frame.site->blob->frame_bytes;
	struct hotspot_exit exits[3] = {exit_above(REGISTER_SP, frame_bytes)};
	size_t count = frame_bytes >= RECORD_BYTES;
	if (count > 0 && step->cursor.pc_is_return_address) {
		enum step result = leave_by(step, exits[0]);
		if (result != STEP_DONE || is_plausible(step, step->caller))
			return result;
	}
	if (follows_inferred_rule(step) || is_in_entry_barrier(step))
		return STEP_DONE;
	if (!step->cursor.pc_is_return_address)
		exits[count++] = hotspot_frameless_exit();
	return guess(step, exits, count);
}

/* It lays out interpreted frames, which hold whatever was on the stack until it fills them in. */
static enum step leave_deoptimizer(struct hotspot_step *step)
{
	enum step result = leave_stub(step);
	const struct hotspot_site *site = result == STEP_DONE ? site_of(step, step->caller) : NULL;
	return result == STEP_DONE && !(site && site->blob->method) ? STEP_LOST : result;
}

static struct hotspot_exit compiled_exit(const struct hotspot_step *step, uint32_t depth)
{
	const struct walk_cursor *cursor = &step->cursor;
	const struct hotspot_site *site = step->frame.site;
	struct hotspot_exit exit = exit_above(REGISTER_SP, depth);
	bool has_own_fp =
		cursor->registers.values[REGISTER_FP] == cursor_sp(cursor) + depth - RECORD_BYTES;
	bool is_in_prologue = site->pc < site->blob->frame_complete &&
			      !cursor->pc_is_return_address && !has_own_fp;
	if (depth >= RECORD_BYTES && !is_in_prologue)
		return exit;
	exit.fp = HOTSPOT_SUM(REGISTER_FP, 0);
	if (ARCH_HAS_LINK_REGISTER)
		exit.pc = hotspot_frameless_exit().pc;
	return exit;
}

static bool is_named(struct hotspot_step *step, uint64_t address, const char *name)
{
	const struct hotspot_method *method = hotspot_methods_find(&step->sites->methods, address);
	return method && strcmp(method->name, name) == 0;
}

static bool enters_continuation(struct hotspot_step *step)
{
	const struct hotspot_blob *blob = step->frame.site->blob;
	return blob->kind == BLOB_NATIVE_WRAPPER && step->cursor.pc_is_return_address &&
	       is_named(step, blob->method, "jdk.internal.vm.Continuation.enterSpecial");
}

static bool runs_continuation(struct hotspot_step *step, const struct registers *frame)
{
	const struct hotspot_site *site = site_of(step, frame);
	const struct hotspot_vm *vm = step->sites->blobs.vm;
	if (!site)
		return false;
	uint64_t method =
		hotspot_scope_at(vm, site->blob, hotspot_exact_scope(vm, site->blob, site->pc))
			.method;
	if (site->is_deoptimized)
		return true;
	if (site->blob->kind == BLOB_INTERPRETER)
		evaluate(step->walker, frame, HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_METHOD_SLOT),
			 &method);
	return is_named(step, method, "jdk.internal.vm.Continuation.run");
}

/*
 * The frames that a virtual thread has thawed need not end exactly where the frame that entered it
 * begins, nor keep its frame pointer. So the return address of that is searched for.
 */
static enum step leave_continuation(struct hotspot_step *step)
{
	for (uint32_t depth = RECORD_BYTES; depth < MOST_GUESSED_BYTES; depth += WORD) {
		enum step result = leave_by(step, exit_above(REGISTER_SP, depth));
		if (result != STEP_DONE || runs_continuation(step, step->caller))
			return result;
	}
	return STEP_LOST;
}

static enum step leave_nmethod(struct hotspot_step *step)
{
	struct hotspot_site *site = step->frame.site;
	const struct hotspot_blob *blob = site->blob;
	if (site->is_deoptimized) {
		uint64_t pc;
		enum step result = step_load(
			step->walker, cursor_sp(&step->cursor) + blob->original_pc_offset, &pc);
		if (result != STEP_DONE)
			return result;
		step->frame.site = site = hotspot_sites_find(step->sites, arch_strip_pac(pc));
	}
	if (!site || site->blob != blob ||
	    (step->cursor.pc_is_return_address && !site->can_be_returned_to)) {
		step->frame.kind = FRAME_UNKNOWN;
		return STEP_LOST;
	}
	step->frame.kind = FRAME_COMPILED;
	if (enters_continuation(step))
		return leave_continuation(step);
	if (site->depth != blob->frame_bytes &&
	    leads_to_caller(step, compiled_exit(step, site->depth))) {
		/* A method calls some others through stubs that lie at its own end. */
		if (site->pc >= blob->stubs_start && blob->kind == BLOB_COMPILED)
			step->frame.kind = FRAME_OF_STUB;
		return STEP_DONE;
	}
	return leave_by(step, compiled_exit(step, blob->frame_bytes));
}

static bool is_between_frames(struct hotspot_step *step, struct hotspot_exit *exit)
{
	const struct hotspot_site *site = step->frame.site;
	const struct hotspot_extent *entry = hotspot_entry_codelet(step->sites, site);
	return hotspot_is_leaving(site->blob->code, site->pc, exit) ||
	       (entry &&
		hotspot_is_entering(site->blob->code, entry->address, entry->address + entry->size,
				    &step->cursor.registers, exit));
}

/* On aarch64, an interpreted callee takes over what its caller has reserved and not used. */
static enum step keep_above(struct hotspot_step *step, enum step result, uint64_t least_sp)
{
	if (result == STEP_DONE)
		step->caller->values[REGISTER_SP] =
			MAX(step->caller->values[REGISTER_SP], least_sp);
	return result;
}

static enum step leave_interpreter(struct hotspot_step *step)
{
	const struct registers *registers = &step->cursor.registers;
	struct hotspot_frame *frame = &step->frame;
	struct hotspot_exit exit;
	if (!step->cursor.pc_is_return_address && is_between_frames(step, &exit))
		return keep_above(step, leads_to_caller(step, exit) ? STEP_DONE : STEP_LOST,
				  frame->sp);

	enum step result = evaluate(step->walker, registers,
				    HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_BYTECODE_SLOT),
				    &frame->saved_bytecode);
	if (result == STEP_DONE)
		result =
			evaluate(step->walker, registers,
				 HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_METHOD_SLOT), &frame->method);
	if (result != STEP_DONE)
		return result;
	if (registers->values[REGISTER_FP] <= frame->sp)
		return STEP_LOST;
	frame->kind = FRAME_INTERPRETED;
	if (registers_has(registers, HOTSPOT_BYTECODE_REGISTER))
		frame->live_bytecode = registers->values[HOTSPOT_BYTECODE_REGISTER];
	/* The interpreter extends its caller's frame by its locals. */
	exit = exit_by_frame_pointer();
	exit.sp = HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_SENDER_SP_SLOT);
	return keep_above(step, leave_by(step, exit),
			  registers->values[REGISTER_FP] + RECORD_BYTES);
}

enum step hotspot_find_caller(struct hotspot_step *step)
{
	struct hotspot_site *site = site_of(step, &step->cursor.registers);
	step->frame = (struct hotspot_frame){.kind = site ? FRAME_OF_STUB : FRAME_UNKNOWN,
					     .sp = cursor_sp(&step->cursor),
					     .site = site};
	if (!site)
		return STEP_LOST;
	if (site->pc == step->sites->blobs.vm->call_stub_return) {
		step->frame.kind = FRAME_OF_CALL_STUB;
		return leave_by(step, exit_by_frame_pointer());
	}
	switch (site->blob->kind) {
	case BLOB_COMPILED:
	case BLOB_NATIVE_WRAPPER:
		return leave_nmethod(step);
	case BLOB_INTERPRETER:
		return leave_interpreter(step);
	case BLOB_DISPATCHER:
		return leads_to_caller(step, hotspot_frameless_exit()) ? STEP_DONE : STEP_LOST;
	case BLOB_ADAPTER:
		return leave_adapter(step);
	case BLOB_DEOPTIMIZER:
		return leave_deoptimizer(step);
	case BLOB_CONTINUATION_STUBS:
		step->frame.kind = FRAME_OF_BARRIER;
		return leave_continuation(step);
	default:
		return leave_stub(step);
	}
}
