/* Finds CPython's runtime in a mapped image, and tells which version it is. */
#pragma once

#include "image/image.h"
#include "runtime/python/layout.h"
#include "target/memory.h"

struct python_runtime {
	uint64_t address; /* of _PyRuntime */
	int major, minor; /* 0 if the version does not show */
	bool free_threaded;
	bool supported;
	struct python_layout layout; /* if supported; with no PUBLISHED offset left */
};

/* Returns false if the image holds no runtime. */
bool python_runtime_find(struct python_runtime *runtime, struct image *image, uint64_t bias,
			 const struct memory *memory);

/* False before Py_Initialize, and for a copy of the library that the program never starts. */
bool python_runtime_is_live(const struct python_runtime *runtime, const struct memory *memory);
