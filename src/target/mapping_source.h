/*
 * Where an address space gets its mappings and their files. They come through callbacks, so that
 * the unwinder need not know whether the process is alive. `tid` is any live thread of it.
 */
#pragma once

#include "target/mappings.h"
#include "target/memory.h"

#include <sys/stat.h>

struct image;

enum mapping_answer { MAPPING_FOUND, MAPPING_ABSENT, MAPPING_PROCESS_GONE, MAPPING_CANNOT_ASK };

/* Asks for the executable mapping at an address. */
struct mapping_query {
	uint64_t address;
	enum mapping_answer answer;
	struct mapping mapping; /* with MAPPING_FOUND; its name may be empty */
};

struct mapping_source {
	pid_t pid;
	bool is_live;  /* the process is in /proc, where libunwind-ptrace looks for its files */
	bool is_final; /* the mappings never change, so a PC outside them is a jump to no code */
	uint64_t pac_mask; /* bits to clear in return addresses that another machine has signed */

	/* Fills an empty list. Returns false if the thread is gone or access is denied. */
	bool (*list)(struct mapping_source *source, pid_t tid, enum mapping_filter filter,
		     struct mapping_list *list);
	/* Answers each query, or returns false as `list` does. */
	bool (*query)(struct mapping_source *source, pid_t tid, struct mapping_query *queries,
		      size_t count);
	/* The size of all read-only code in KiB, or 0 if unknown: a cheap sign of a change. */
	int64_t (*code_size)(struct mapping_source *source, pid_t tid);
	bool (*thread_has_ended)(struct mapping_source *source, pid_t tid);

	/*
	 * Returns a new descriptor of the regular file that was mapped and fills `status`, or
	 * returns -1. The descriptor need not be readable: most files have been opened before.
	 */
	int (*locate_file)(struct mapping_source *source, pid_t tid, const struct mapping *mapping,
			   struct stat *status);
	/* Returns a new, readable descriptor of a located file, or -1. */
	int (*open_file)(struct mapping_source *source, int located);
	/*
	 * Takes the place of those two in a source that finds the files itself; else NULL. The
	 * image is borrowed, and is NULL for generated code.
	 */
	struct image *(*image)(struct mapping_source *source, const struct mapping *mapping);
	/* For code whose file cannot be opened. The result is valid until the next call. */
	const struct memory *(*memory)(struct mapping_source *source, pid_t tid);

	/*
	 * For the perf map: the process's id in its own pid namespace, and the owner of the files
	 * that it creates. What it cannot find out, it leaves alone. NULL if no map can be
	 * shown to be this process's.
	 */
	void (*read_owner)(pid_t pid, pid_t *inner_pid, uid_t *uid);

	void (*destroy)(struct mapping_source *source);
};
