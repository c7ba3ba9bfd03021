/* What the arguments of a blocked system call refer to, other than a futex. */
#pragma once

#include "target/memory.h"
#include "target/thread_files.h"

/* A wait for more descriptors is an event loop's, and says nothing of any one of them. */
enum { MOST_WAITED_DESCRIPTORS = 3 };

enum waited_kind {
	WAITED_NOTHING,
	WAITED_DESCRIPTORS,
	WAITED_PATH,
	WAITED_CHILD,
	WAITED_FILE_LOCK
};

struct waited_object {
	enum waited_kind kind;
	int fds[MOST_WAITED_DESCRIPTORS]; /* for a path, the one is its folder's, or AT_FDCWD */
	size_t fd_count;
	uint64_t path_address;
	pid_t inner_child; /* in the caller's pid namespace; 0 for any */
};

struct waited_object waited_object_of(const struct memory *memory, const struct blocked_call *call);
