/*
 * Finds the separate debug files of an image, under its process's root and under sprof's. A file is
 * accepted only if its build id or checksum matches.
 */
#pragma once

#include "image/debuginfod.h"
#include "image/elf_view.h"
#include "image/mapped_file.h"

/* All zeros is no file. */
struct debug_file {
	struct mapped_elf handle;
	struct elf_view view;
	char *path; /* without the root it was found under */
};

struct debug_search {
	pid_t pid;
	struct debuginfod *debuginfod; /* the last resort, or NULL */
};

void debug_file_deinit(struct debug_file *file);

/* The separate debug file of the ELF file at `path`, by build id or .gnu_debuglink. */
bool debug_file_find(struct debug_file *file, const struct debug_search *search,
		     const struct elf_view *stripped, const char *path);
/* The dwz file that holds what the debug info at `path` shares with other files. */
bool debug_file_find_shared(struct debug_file *file, const struct debug_search *search,
			    const struct elf_view *debug_info, const char *path);
/* MiniDebugInfo: a symbol table, compressed into the stripped file itself. */
bool debug_file_unpack(struct debug_file *file, const struct elf_view *stripped);
