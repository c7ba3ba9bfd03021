/* Reads a process's resident memory from /proc, as cheaply as its changes allow. */
#pragma once

#include "model/window.h"
#include "target/task.h"

struct rss_gauge {
	struct task task; /* any live thread: the leader's files show zeros once it has exited */
	int statm_fd;
	int status_fd;
	uint64_t nonanonymous_pages; /* when `status` was last read */
	uint64_t hugetlb_bytes;
	unsigned reads;
	struct memory_level level; /* its sizes only */
};

void rss_gauge_init(struct rss_gauge *gauge, pid_t pid, pid_t tid, struct fd_budget *budget);
void rss_gauge_deinit(struct rss_gauge *gauge);

/* Brings `level` up to date. Returns false if the thread has exited. */
bool rss_gauge_read(struct rss_gauge *gauge);

/* The size of a transparent huge page. */
uint64_t rss_huge_page_bytes(void);
