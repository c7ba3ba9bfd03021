/* Finds the process that holds a lock of flock or fcntl. No thread owns such a lock. */
#pragma once

#include "target/kernel.h"
#include "target/memory.h"
#include "target/thread_files.h"

/* It is its own key, so it has no padding. */
struct file_lock {
	uint64_t inode;
	int64_t first; /* these two bytes and those between */
	int64_t last;
	int32_t pid; /* of a lock with no process of its own: -1 in a line, the caller's in a
			request */
	uint8_t is_flock;
	uint8_t is_of_process; /* a POSIX lock, which its own process never waits for */
	uint16_t is_exclusive;
};

/* What a thread asks for. Returns false if the descriptor has been closed. */
bool file_lock_of_call(struct file_lock *request, const struct memory *memory, pid_t pid, pid_t tid,
		       const struct blocked_call *call);

struct open_file {
	pid_t pid;
	int fd;
};

typedef ARRAY(struct open_file) open_file_list;

/* Adds the descriptors through which a process holds the lock now, unless they are known. */
void file_lock_find_descriptors(const struct file_lock *request, pid_t pid, open_file_list *known);

struct file_holder {
	pid_t pid;   /* that has the open file */
	pid_t taker; /* that took the lock, and may have ended; -1 if the lock does not say */
};

typedef ARRAY(struct file_holder) file_holder_list;

/* Looks only at those. Unless `all` are wanted, it ends at one that took the lock itself. */
file_holder_list file_lock_holders_among(const struct file_lock *request,
					 const open_file_list *known, bool all);
/*
 * Looks at all locks of the machine, and returns 0 if they name no live process. It takes
 * milliseconds, as the kernel first makes all locking of files stand aside (locks_start).
 */
pid_t file_lock_holder_of_any_process(const struct file_lock *request);
