/*
 * Where the running function is. The interpreter keeps its opline in a register, and saves it in
 * the frame only for an instruction that may call or throw. The leaf is written in PHP here.
 */
#pragma once

#include "runtime/php/frame.h"
#include "runtime/php/loop.h"
#include "runtime/php/opcache.h"

/* For a thread outside the loop: its opline, if that takes no walk; or 0. `stack` may be NULL. */
uint64_t php_leaf_find_opline(const struct php_frame *leaf, const struct php_engine *engine,
			      const struct php_opcache *opcache, const struct registers *registers,
			      const struct stack_copy *stack);
/* For a view without the leaf's opline: whether the saved one, which is in `op`, is true. */
bool php_leaf_is_at_saved_op(const struct php_frame *leaf, const struct php_loop_view *view);
