/* Where the waiters and the holders of one thing stood, in words. */
#pragma once

#include "analysis/waits.h"
#include "export/text/report.h"

struct wait_site {
	uint64_t usec;
	char *stack; /* "load (io.c:12) < serve < main" */
	/* The rest is for a holder. */
	char *details; /* its threads, their states and any chain; or NULL */
	bool is_known; /* its stack was seen */
	bool deadlocked;
};

struct wait_sites {
	ARRAY(struct wait_site) first; /* by time, as many as were asked for, and any deadlock */
	size_t count;		       /* of all */
	uint64_t usec;
	/* If no one holder has nearly all the time, a function that nearly all are in; or NULL. */
	char *common;
	uint64_t common_usec;
};

struct wait_sites find_waiters(struct report *report, const struct wait_group *group, size_t most);
struct wait_sites find_holders(struct report *report, const struct wait_group *group, size_t most);
void wait_sites_deinit(struct wait_sites *sites);
