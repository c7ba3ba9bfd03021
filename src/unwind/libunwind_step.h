/* A step by libunwind, for the DWARF expressions that a compact rule cannot hold. */
#pragma once

#include "unwind/step.h"

/* What libunwind keeps of one process. It never traces it. */
struct libunwind_session;

struct libunwind_session *libunwind_session_create(void);
void libunwind_session_destroy(struct libunwind_session *session);

enum step libunwind_step(struct walker *walker, const struct cursor *frame,
			 struct registers *caller);
