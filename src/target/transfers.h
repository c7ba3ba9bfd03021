/* Recognises a read or write that a stop cut short, which nothing can undo. */
#pragma once

#include "target/arch.h"

#include <sys/types.h>

/* Call it right after the release. A call that may return short by itself is not counted. */
bool transfer_was_cut(pid_t tid, const struct finished_call *call);
