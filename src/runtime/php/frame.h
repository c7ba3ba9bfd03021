/* One frame of a copy. */
#pragma once

#include "runtime/php/chain.h"
#include "runtime/php/functions.h"

struct php_frame {
	struct php_link link;
	const struct php_function *function; /* NULL for garbage */
	bool is_deferred;  /* so until decoding, that is what was last found at its address */
	struct zend_op op; /* all zeros until it is known */
};

static inline bool php_is_frameless_call(const struct zend_op *op)
{
	return op->opcode >= ZEND_FRAMELESS_ICALL_0 && op->opcode <= ZEND_FRAMELESS_ICALL_3;
}
