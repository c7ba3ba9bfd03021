/*
 * The functions that frames run. Each is stored once by its contents, so two are the same function
 * only if they are the same pointer, whatever has come and gone at their address.
 */
#pragma once

#include "base/interner.h"
#include "base/map.h"
#include "runtime/php/engine.h"

enum php_function_kind {
	PHP_NAMED,
	PHP_CLOSURE,
	PHP_SCRIPT, /* the top level of a file, or the code of an eval */
	PHP_BUILT_IN,
	PHP_BUILT_IN_COPY, /* made for one call, or for a closure */
	PHP_TRAMPOLINE,	   /* stands for __call until that has its arguments */
	PHP_FIBER_BOTTOM,
};

/* No padding, as it is a key. */
struct php_function {
	uint64_t oplines;
	uint32_t opline_count; /* 0 unless it is written in PHP */
	uint16_t path_at;      /* in `name` */
	uint8_t kind;
	bool is_in_opcache; /* only then can the JIT compile it */
	char name[];
};

/* All zeros is empty. */
struct php_functions {
	struct interner distinct;
	struct map lasting; /* by address: what was last found there, of the kinds that stay */
	struct interner lines;
	ARRAY(uint64_t *) memos; /* of those */
	size_t bytes;
	ARRAY(char) key;
};

void php_functions_deinit(struct php_functions *functions);
/* Starts again if it has grown too large, which ends the life of all that it has given. */
void php_functions_trim(struct php_functions *functions);

/* Returns NULL if what lies there is no function. */
const struct php_function *php_function_read(struct php_functions *functions,
					     const struct php_layout *layout,
					     const struct memory *memory, uint64_t address);
/* As in struct stack_frame. */
uint64_t *php_function_memo(struct php_functions *functions, const struct php_function *function,
			    int line);

static inline const char *php_function_path(const struct php_function *function)
{
	return function->name + function->path_at;
}

static inline bool php_function_has(const struct php_function *function, uint64_t opline)
{
	uint64_t offset = opline - function->oplines;
	return offset % sizeof(struct zend_op) == 0 &&
	       offset / sizeof(struct zend_op) < function->opline_count;
}
