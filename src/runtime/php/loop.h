/* What a native walk shows of the innermost call of execute_ex, and the way across JIT code. */
#pragma once

#include "runtime/php/engine.h"
#include "unwind/cursor.h"

/* All zeros is nothing. */
struct php_loop_view {
	bool is_walked;
	bool is_found;
	bool waits_in_system_call;
	uint64_t frame, opline; /* the interpreter's registers; 0 if unknown, as in JIT code */
};

/* Whether these registers are those of a frame of execute_ex. */
bool php_is_in_loop(const struct php_engine *engine, const struct registers *registers);
void php_loop_view_take(struct php_loop_view *view, const struct registers *registers);

/* As the hook `step`. It adds to the view. */
enum step php_loop_step(struct php_loop_view *view, const struct php_engine *engine,
			struct walker *walker, const struct walk_cursor *frame,
			struct registers *caller);
