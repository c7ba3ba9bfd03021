/* Reads a process's resident memory from /proc, as cheaply as its changes allow. */
#pragma once

#include "model/window.h"
#include "target/thread_files.h"

struct resident_reader {
	struct thread_files files; /* of any live thread: those of an exited leader show zeros */
	int statm_fd;
	int status_fd;
	uint64_t nonanonymous_pages; /* when `status` was last read */
	uint64_t hugetlb_bytes;
	unsigned reads;
	struct memory_level level; /* its sizes only */
};

void resident_reader_init(struct resident_reader *reader, pid_t pid, pid_t tid,
			  struct fd_budget *budget);
void resident_reader_deinit(struct resident_reader *reader);

/* Brings `level` up to date. Returns false if the thread has exited. */
bool resident_reader_read(struct resident_reader *reader);

/* The size of a transparent huge page. */
uint64_t huge_page_bytes(void);
/* By how much a level may lag, since each CPU adds to it in batches. */
uint64_t level_error_bytes(void);

static inline uint64_t level_bytes(const struct memory_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

static inline uint64_t increase(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

/* Whether a rise is so fast that a thread which is seen running is likely to be making it. */
bool is_steep(uint64_t bytes, int64_t nsec);
