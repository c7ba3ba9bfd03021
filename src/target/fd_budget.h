/* sprof's own file descriptors: their limit, and how many may be kept open. */
#pragma once

#include <sys/resource.h>

/* Raises sprof's own limit on descriptors, and returns the old one for a command to inherit. */
struct rlimit fd_limit_raise(void);

struct fd_usage {
	long open;
	long limit;
};

struct fd_usage fd_usage_read(void);

/* How many more descriptors may stay open. Beyond it, a file is opened for each read. */
struct fd_budget {
	long left;
};

/* Call it after any launch, and before threads are started. */
struct fd_budget fd_budget_claim(void);
