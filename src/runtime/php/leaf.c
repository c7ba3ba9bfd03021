#include "runtime/php/leaf.h"

#include "image/bytes.h"

enum { MOST_FRAME_BYTES = 64 << 10, MOST_SEARCHED_BYTES = 2 << 10 };

/*
 * A helper that needs the two registers pushes them side by side, below its return address into
 * the loop. Earlier calls may have left such pairs there too, so all must agree.
 */
static uint64_t find_pushed_opline(const struct php_frame *leaf, const struct php_engine *engine,
				   const struct stack_copy *stack)
{
	struct bytes words = {stack->bytes, MIN(stack->size, MOST_SEARCHED_BYTES)};
	uint64_t found = 0, previous = 0;
	for (size_t at = 0; at < words.size; at += sizeof(uint64_t)) {
		uint64_t word = BYTES_GET(uint64_t, words, at);
		if (word - engine->loop < engine->loop_size)
			return found;
		if (previous == leaf->link.frame && php_function_has(leaf->function, word)) {
			if (found && found != word)
				return 0;
			found = word;
		}
		previous = word;
	}
	return 0;
}

uint64_t php_leaf_find_opline(const struct php_frame *leaf, const struct php_engine *engine,
			      const struct php_opcache *opcache, const struct registers *registers,
			      const struct stack_copy *stack)
{
	/* JIT code leaves an old opline in the register, and only a walk shows who has called. */
	if (leaf->function->is_in_opcache && opcache->has_jit_buffer &&
	    (opcache->is_jit_enabled || !stack))
		return 0;
	struct php_loop_view view = {0};
	php_loop_view_take(&view, registers);
	if (php_function_has(leaf->function, view.opline))
		return view.opline;
	return stack ? find_pushed_opline(leaf, engine, stack) : 0;
}

bool php_leaf_is_at_saved_op(const struct php_frame *leaf, const struct php_loop_view *view)
{
	if (view->waits_in_system_call)
		return true;
	/* These lead further from the loop than a walk goes, which no unsaved instruction does. */
	uint8_t opcode = leaf->op.opcode;
	if (opcode == ZEND_INCLUDE_OR_EVAL || php_is_frameless_call(&leaf->op))
		return view->is_walked && !view->is_found;
	/* A callee has the registers while it is set up, and while its variables are freed. */
	bool is_call = opcode == ZEND_DO_FCALL || opcode == ZEND_DO_UCALL ||
		       opcode == ZEND_DO_FCALL_BY_NAME;
	return is_call && view->frame > leaf->link.frame &&
	       view->frame - leaf->link.frame < MOST_FRAME_BYTES;
}
