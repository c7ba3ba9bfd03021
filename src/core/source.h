/* A core file as the unwinder and the runtimes see a process: its memory and its mappings. */
#pragma once

#include "core/files.h"
#include "target/mapping_source.h"

/*
 * What the core holds, and else the constant parts of the files that were found. Nothing stands in
 * for a page that was cut off, or that the process may have written.
 */
struct core_memory {
	struct memory memory;
	const struct core_files *files;
};

struct core_memory core_memory_of(const struct core_files *files);

/* It borrows the memory. */
struct mapping_source *core_source_create(const struct core_memory *memory);
