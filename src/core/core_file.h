/* A core file, from the kernel or from gdb. It is untrusted, and is mapped rather than read. */
#pragma once

#include "base/error.h"
#include "core/notes.h"
#include "core/segments.h"
#include "image/mapped_file.h"

/* All zeros is empty. */
struct core_file {
	struct mapped_file file;
	int64_t written_unix_nsec;
	uint64_t whole_size; /* by its headers: more than the file's, if that is cut short */
	uint64_t page_size;
	pid_t pid;
	segment_list segments;
	struct core_notes notes; /* with at least one thread */
};

/* Deinit either way. */
bool core_file_open(struct core_file *core, const char *path, struct error *error);
void core_file_deinit(struct core_file *core);
