/* A step by libunwind, for the DWARF expressions that a compact rule cannot hold. */
#pragma once

#include "unwind/cursor.h"

/* libunwind's state for one process. It makes no ptrace call. */
struct libunwind_session;

struct libunwind_session *libunwind_session_create(void);
void libunwind_session_destroy(struct libunwind_session *session);

/* Without a session, the result is STEP_LOST. */
enum step libunwind_step(struct libunwind_session *session, struct walker *walker,
			 const struct walk_cursor *frame, struct registers *caller);
