/* Where functions start and end according to the unwind table, which survives stripping. */
#pragma once

#include "image/elf_view.h"
#include "image/spans.h"

/* Fills and sorts `bounds`. */
void read_function_bounds(const struct elf_view *file, struct spans *bounds);
