#include "runtime/php/loop.h"

#include "runtime/php/arch.h"
#include "unwind/address_space.h"
#include "unwind/step.h"

#include <sys/param.h>

enum {
	STACK_ALIGNMENT = 16,
	MOST_JIT_FRAME_BYTES = 1024, /* the exit from a trace saves all registers */
};

bool php_is_in_loop(const struct php_engine *engine, const struct registers *registers)
{
	return registers->values[REGISTER_PC] - engine->loop < engine->loop_size;
}

static uint64_t value_of(const struct registers *registers, unsigned number)
{
	return registers_has(registers, number) ? registers->values[number] : 0;
}

void php_loop_view_take(struct php_loop_view *view, const struct registers *registers)
{
	view->is_found = true;
	view->frame = value_of(registers, PHP_REGISTER_FRAME);
	view->opline = value_of(registers, PHP_REGISTER_OPLINE);
}

/* opcache generates its code in shared memory, which has an inode. PCRE's is private. */
static bool is_jit_code(const struct region *region)
{
	return region && !region->module && region->mapping.inode != 0;
}

static bool returns_from_loop(const struct php_engine *engine, const struct region *region,
			      uint64_t word)
{
	uint64_t address = arch_strip_pac(word);
	if (address < region->mapping.start || address >= region->mapping.end)
		return false;
	struct jump_destination callee = arch_callee(region->image, address - region->bias);
	return callee.kind == GOES_TO_ADDRESS ? callee.address + region->bias == engine->loop
					      : callee.kind != GOES_NOWHERE_ELSE;
}

/* Moves `sp` up past what the JIT code has added, by where the loop's return address then lies. */
static enum step skip_jit_frame(const struct php_engine *engine, struct walker *walker,
				const struct region *region, const struct rule *rule, uint64_t *sp)
{
	if (rule->cfa_base != REGISTER_SP)
		return STEP_DONE;
	uint64_t return_at = 0;
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].number == REGISTER_PC)
			return_at = (uint64_t)rule->cfa_offset + (uint64_t)rule->saved[i].offset;
	uint64_t end = *sp + MOST_JIT_FRAME_BYTES, word;
	for (*sp = roundup(*sp, STACK_ALIGNMENT); *sp < end; *sp += STACK_ALIGNMENT) {
		enum step step = step_load(walker, *sp + return_at, &word);
		if (step != STEP_DONE || returns_from_loop(engine, region, word))
			return step;
	}
	return STEP_LOST;
}

/* execute_ex jumps to JIT code, which runs in its frame. So that is given as the caller. */
static enum step leave_jit_code(const struct php_engine *engine, struct walker *walker,
				const struct walk_cursor *frame, struct registers *caller)
{
	const struct region *region = address_space_find(walker->space, engine->loop);
	if (!region || !region->module || !engine->loop_body)
		return STEP_LOST;
	uint64_t body = engine->loop + engine->loop_body;
	const struct rule *rule = rule_cache_get(&region->module->rules, body - region->bias, true);
	*caller = frame->registers;
	registers_set(caller, REGISTER_PC, body);
	return skip_jit_frame(engine, walker, region, rule, &caller->values[REGISTER_SP]);
}

static bool waits_in_system_call(const struct walk_cursor *frame)
{
	return !frame->pc_is_return_address && !registers_has(&frame->registers, REGISTER_FP) &&
	       frame->region && frame->region->module &&
	       arch_follows_system_call(frame->region->image, cursor_pc(frame));
}

enum step php_loop_step(struct php_loop_view *view, const struct php_engine *engine,
			struct walker *walker, const struct walk_cursor *frame,
			struct registers *caller)
{
	bool is_compiled = is_jit_code(frame->region);
	if (!view->is_found && !walker->is_trial) {
		view->is_walked = true;
		view->waits_in_system_call |= waits_in_system_call(frame);
		view->is_found = is_compiled;
		if (php_is_in_loop(engine, &frame->registers))
			php_loop_view_take(view, &frame->registers);
	}
	return is_compiled ? leave_jit_code(engine, walker, frame, caller) : STEP_DECLINED;
}
