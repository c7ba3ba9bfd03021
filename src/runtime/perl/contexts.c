#include "runtime/perl/contexts.h"

#include <string.h>

enum { CALL_LIMIT = 1 << 14, STEP_LIMIT = 1 << 16 };

struct perl_walk {
	struct perl_calls *calls;
	struct perl_memory target;
	bool held;
	size_t steps;
	struct perl_call next; /* what is known of the call whose context comes next */
	size_t first_of_stack; /* the first call of the stack of contexts that is being walked */
	struct perl_context outermost; /* of a sub, a format or any eval */
};

static bool is_call(const struct perl_context *context)
{
	int type = context->type & CX_TYPE_MASK;
	return type == CXT_SUB || type == CXT_FORMAT || type == CXT_EVAL;
}

static void add_call(struct perl_walk *walk, const struct perl_context *context,
		     enum perl_call_kind kind)
{
	walk->next.kind = kind;
	walk->next.sub = kind == PERL_CALL_SUB ? context->sub : 0;
	walk->next.is_entry = !context->return_op;
	array_push(&walk->calls->list, walk->next);
	walk->next = (struct perl_call){
		.cop = context->old_cop, .op = context->return_op, .is_caller = true};
}

/* Such a block has a loop and a stack of its own, but is no call. What it calls takes the loop. */
static void note_block(struct perl_walk *walk)
{
	struct perl_calls *calls = walk->calls;
	if (calls->list.count > walk->first_of_stack)
		calls->list.items[calls->list.count - 1].is_entry = true;
	else
		walk->next.has_block_loop = calls->list.count > 0;
}

/*
 * A context is counted before it is filled, and lets go of its sub before it gives the statement
 * back. One that is caught so is no call; which statement is right shows in who owns it.
 */
static void note_half_call(struct perl_walk *walk, const struct perl_context *context, bool is_top)
{
	if (!is_top && !walk->held) {
		walk->calls->list.count = walk->first_of_stack = 0;
		walk->calls->lost_leaves = true;
		walk->next = (struct perl_call){.cop = context->old_cop, .is_caller = true};
	}
	walk->next.other_cop = context->old_cop;
}

static void visit(struct perl_walk *walk, const struct perl_stackinfo *info, int32_t index,
		  const struct perl_context *context)
{
	int type = context->type & CX_TYPE_MASK;
	if (type == CXT_SORT_BLOCK && index == 0 && info->type == PERLSI_SORT)
		note_block(walk);
	if (!is_call(context))
		return;
	bool is_block = type == CXT_EVAL && !context->eval_code;
	if (index <= info->top_call)
		walk->outermost = *context;
	if (is_block)
		return;
	if (index > info->top_call || (type != CXT_EVAL && !context->sub))
		note_half_call(walk, context, walk->calls->list.count == 0);
	else if (type == CXT_SUB && context->type & CXP_REGEX_BLOCK)
		note_block(walk);
	else
		add_call(walk, context, type == CXT_EVAL ? PERL_CALL_FILE : PERL_CALL_SUB);
}

static bool walk_stack(struct perl_walk *walk, const struct perl_stackinfo *info)
{
	if (info->top < -1 || info->top > info->capacity)
		return false;
	walk->first_of_stack = walk->calls->list.count;
	for (int32_t index = info->top; index >= 0; index--) {
		if (walk->calls->list.count == CALL_LIMIT || ++walk->steps > STEP_LIMIT) {
			walk->calls->truncated = true;
			return true;
		}
		struct perl_context context;
		if (!PERL_READ(walk->target, info->contexts + (uint64_t)index * sizeof context,
			       &context))
			return false;
		visit(walk, info, index, &context);
	}
	return true;
}

/*
 * A program runs inside a record of setjmp. Without one around the outermost call, that came from
 * the code that embeds Perl, or from the final destruction. eval_sv sets up one of its own.
 */
static bool is_program_running(const struct perl_walk *walk,
			       const struct perl_interpreter *interpreter)
{
	const struct perl_context *outermost = &walk->outermost;
	uint64_t record = perl_variable(walk->target, interpreter, PERL_TOP_ENV);
	if ((outermost->type & CX_TYPE_MASK) == CXT_EVAL && !outermost->return_op)
		record = outermost->eval_code ? perl_read_word(walk->target, outermost->eval_jmpenv)
					      : outermost->eval_jmpenv;
	return record != interpreter->variables[PERL_START_ENV];
}

bool perl_calls_walk(struct perl_calls *calls, struct perl_memory target,
		     const struct perl_interpreter *interpreter, bool has_program, bool held)
{
	*calls = (struct perl_calls){.list = calls->list};
	calls->list.count = 0;
	struct perl_walk walk = {.calls = calls, .target = target, .held = held};
	walk.next.cop = perl_variable(target, interpreter, PERL_CURCOP);
	walk.next.op = perl_variable(target, interpreter, PERL_OP);

	struct perl_stackinfo info = {
		.previous = perl_variable(target, interpreter, PERL_CURSTACKINFO)};
	while (info.previous && !calls->truncated)
		if (++walk.steps > STEP_LIMIT || !PERL_READ(target, info.previous, &info) ||
		    !walk_stack(&walk, &info))
			return false;
	if (calls->truncated)
		return calls->list.count > 0;
	if (info.type != PERLSI_MAIN)
		return false;
	walk.next.kind = PERL_CALL_PROGRAM;
	if (has_program && is_program_running(&walk, interpreter))
		array_push(&calls->list, walk.next);
	return true;
}

/* The outermost call is at depth 0. */
static const struct perl_call *call_at(const struct perl_calls *calls, size_t depth)
{
	return &calls->list.items[calls->list.count - 1 - depth];
}

static bool is_same_call(const struct perl_calls *one, const struct perl_calls *other, size_t depth)
{
	return call_at(one, depth)->sub == call_at(other, depth)->sub &&
	       (depth == 0 || call_at(one, depth - 1)->cop == call_at(other, depth - 1)->cop);
}

void perl_calls_confirm(struct perl_calls *calls, const struct perl_calls *later)
{
	if (calls->truncated || later->truncated)
		return; /* depths are unknown */
	size_t count = calls->list.count, kept = 0;
	while (kept < count && kept < later->list.count && is_same_call(calls, later, kept))
		kept++;
	if (kept == count)
		return;
	memmove(calls->list.items, calls->list.items + count - kept,
		kept * sizeof *calls->list.items);
	calls->list.count = kept;
	calls->lost_leaves = true;
}
