/* What is mapped at an address of a process. Whoever may read its memory may read this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum page_state {
	PAGE_UNKNOWN, /* the process has ended, or called exec */
	PAGE_ABSENT,
	PAGE_PRIVATE,	/* anonymous, and this process's alone; or swapped out */
	PAGE_BORROWED,	/* the page of zeros, or one that is shared since a fork */
	PAGE_FROM_FILE, /* or of shared memory */
};

/* The descriptor serves until the process calls exec. Returns -1 with errno set. */
int pagemap_open(pid_t tid);
enum page_state pagemap_state(int fd, uint64_t address);
/*
 * Whether a fault that has just been served there brought a huge page. Before Linux 6.7 that takes
 * a guess, which is wrong for one small page in 256.
 */
bool pagemap_is_huge(int fd, uint64_t address, uint64_t huge_page_bytes, bool may_guess);
