/* Functions as they are written, each of which V8 describes in a SharedFunctionInfo. */
#pragma once

#include "runtime/v8/scripts.h"

/* A line of a function. */
struct v8_place {
	const struct v8_function *function;
	int line; /* 0 if it is not known */
	uint64_t memo;
};

struct v8_function {
	uint64_t shared; /* the address that it was found at */
	uint64_t identity;
	uint32_t number;
	const char *name;		/* "" for a built-in one that has none */
	const struct v8_script *script; /* NULL if it is built in */
	int start, end;			/* in that */
	struct v8_place entry, nowhere;
};

/* These return NULL for garbage. A closure is a JSFunction. */
struct v8_function *v8_function_of_shared(struct v8_reader *reader, struct v8_object shared);
struct v8_function *v8_function_of_closure(struct v8_reader *reader, uint64_t closure);
/* The one that was earlier found to run this bytecode, if it still does. */
struct v8_function *v8_function_of_bytecode(struct v8_reader *reader, uint64_t bytecode);

/* Each adds to the next batch what the next, and then v8_function_of_closure, will read. */
void v8_want_shared(struct v8_reader *reader, uint64_t closure);
void v8_want_shared_parts(struct v8_reader *reader, uint64_t closure);

/* One function has several records once the collector has moved it. Either may be NULL. */
static inline bool v8_is_same_function(const struct v8_function *a, const struct v8_function *b)
{
	return a && b && a->identity == b->identity;
}

/* The bytecode that an object is, was compiled from or holds. */
struct v8_object v8_bytecode_in(struct v8_reader *reader, struct v8_object holder);
/* A pointer with its tag, or 0. */
uint64_t v8_function_bytecode(struct v8_reader *reader, const struct v8_function *function);
bool v8_function_runs(struct v8_reader *reader, struct v8_function *function, uint64_t bytecode);

/* Of a position in its script; 0 if it is not known. */
int v8_function_line(const struct v8_function *function, int position);
/* Never NULL. */
struct v8_place *v8_place_in_bytecode(struct v8_reader *reader, struct v8_function *function,
				      uint64_t bytecode, int offset);
