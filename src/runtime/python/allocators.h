/* Finds CPython's tables of allocators. No symbol that survives stripping names them. */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/runtime.h"

struct object_allocators python_find_allocators(const struct python_runtime *python,
						const struct runtime *runtime);
