/* In its prologue and its epilogue, code runs in its caller's frame. */
#pragma once

#include "target/memory.h"

/* Whether an instruction of the code that begins at `start` is in either. */
bool v8_is_at_edge(const struct memory *memory, uint64_t start, uint64_t address);
