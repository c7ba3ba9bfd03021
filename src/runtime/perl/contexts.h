/* Walks an interpreter's stacks of contexts, and lists the calls among them. */
#pragma once

#include "base/array.h"
#include "runtime/perl/interpreter.h"

enum perl_call_kind {
	PERL_CALL_SUB,	   /* or a format */
	PERL_CALL_FILE,	   /* require, do or the eval of a string */
	PERL_CALL_PROGRAM, /* the outermost, which has no context */
};

struct perl_call {
	enum perl_call_kind kind;
	uint64_t sub;
	uint64_t cop;	    /* the statement that it is at */
	uint64_t other_cop; /* where a callee is half entered or half left, it may be this one */
	uint64_t op;	    /* the one that is running or, in a caller, that follows the call */
	bool is_caller;
	bool is_entry;	     /* C has started a loop for it */
	bool has_block_loop; /* a sort block or a (?{ }) of its own runs in a further loop */
};

struct perl_calls {
	ARRAY(struct perl_call) list; /* leaf first */
	bool truncated;
	bool lost_leaves; /* of a running thread: they returned while they were read */
};

/*
 * Returns false if the stacks make no sense. `has_program` is false in a thread that was started
 * with a sub. The list is empty while no code runs.
 */
bool perl_calls_walk(struct perl_calls *calls, struct perl_memory target,
		     const struct perl_interpreter *interpreter, bool has_program, bool held);
/*
 * Drops the calls that a later walk does not find again. A context spans two cache lines, so one
 * copy of it can pair the statement of one call with the sub of the next.
 */
void perl_calls_confirm(struct perl_calls *calls, const struct perl_calls *later);
