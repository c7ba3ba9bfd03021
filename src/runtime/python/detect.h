/* Finds CPython's runtime in a mapped image, and tells which version it is. */
#pragma once

#include "image/image.h"
#include "runtime/python/layout.h"
#include "target/memory.h"

/* What is known from the file alone. The addresses are the image's own. */
struct python_file {
	uint64_t runtime_address; /* of _PyRuntime */
	uint64_t version_address; /* of Py_Version, or 0 */
	uint64_t implied_version; /* as PY_VERSION_HEX, where there is no Py_Version; or 0 */
};

/* Returns false if the image holds no runtime. */
bool python_file_probe(struct python_file *file, struct image *image);
/* The same as the hook `probe`, for each of Python's rows in the table of runtimes. */
void *python_probe(struct image *image);

/* What is known once the process's memory has been read. */
struct python_runtime {
	uint64_t address; /* of _PyRuntime */
	int major, minor; /* 0 if the version does not show */
	bool free_threaded;
	bool supported;
	pid_t leader; /* the process's id in its own pid namespace, or 0; for the caller to set */
	pid_t (*inner_id)(pid_t tid); /* as in struct runtime; NULL if the ids are the same */
	struct python_layout layout;  /* if supported; with no PUBLISHED offset left */
};

void python_runtime_detect(struct python_runtime *runtime, const struct python_file *file,
			   uint64_t bias, const struct memory *memory);

/* The oldest, or 0. */
uint64_t python_main_interpreter(const struct python_runtime *runtime, const struct memory *memory);
/* False before Py_Initialize, and for a copy of the library that the program never starts. */
bool python_runtime_has_started(const struct python_runtime *runtime, const struct memory *memory);
