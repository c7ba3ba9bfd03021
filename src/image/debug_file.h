/*
 * Finds the separate debug files of an image, under its process's root and under sprof's. A file is
 * accepted only if its build id or checksum matches. A search that fails reports what it passed
 * over.
 */
#pragma once

#include "image/debuginfod.h"
#include "image/elf_view.h"
#include "image/mapped_file.h"
#include "image/refusals.h"

/* All zeros is no file. */
struct debug_file {
	struct mapped_elf handle;
	struct elf_view view;
	char *path; /* without the root it was found under */
};

struct debug_search {
	const char *root;
	const char *path;	       /* of the image */
	struct debuginfod *debuginfod; /* the last resort, or NULL */
	struct refusals *refusals;
};

/* A .dwo file, as a skeleton unit describes it. */
struct split_file {
	const char *name;
	const char *folder;  /* where the compiler ran, or NULL */
	const char *package; /* the path of one that lacks the unit, or NULL */
	bool (*matches)(const struct elf_view *view, const void *context);
	const void *context;
};

void debug_file_deinit(struct debug_file *file);

/* The separate debug file of the image, by build id or .gnu_debuglink. */
bool debug_file_find(struct debug_file *file, const struct debug_search *search,
		     const struct elf_view *stripped);
/* The dwz file that holds what the debug info at `path` shares with other files. */
bool debug_file_find_shared(struct debug_file *file, const struct debug_search *search,
			    const struct elf_view *debug_info, const char *path);
/* The .dwp package beside the image, or beside its debug info at `path`. */
bool debug_file_find_package(struct debug_file *file, const struct debug_search *search,
			     const char *path);
/* Where it was built, or else beside the image. */
bool debug_file_find_split(struct debug_file *file, const struct debug_search *search,
			   const struct split_file *split);
/* MiniDebugInfo: a symbol table, compressed into the stripped file itself. */
bool debug_file_unpack(struct debug_file *file, const struct debug_search *search,
		       const struct elf_view *stripped);
