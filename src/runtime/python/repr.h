/*
 * Writes a target's object as repr() does, if it has one of the built-in types of data, and
 * otherwise as <TypeName at 0x...>. An ellipsis stands for what is too long or too deep.
 */
#pragma once

#include "runtime/python/repr_scalars.h"

void repr_object(struct repr_line *line, struct python_memory target, uint64_t object);
