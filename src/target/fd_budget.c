#include "target/fd_budget.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>

enum { RESERVED_FDS = 96, MOST_FDS = 32768 };

struct rlimit fd_limit_raise(void)
{
	struct rlimit old = {0};
	getrlimit(RLIMIT_NOFILE, &old);
	rlim_t wanted = MAX(old.rlim_cur, MIN(old.rlim_max, MOST_FDS));
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, old.rlim_max});
	return old;
}

struct fd_usage fd_usage_read(void)
{
	AUTO_ARRAY pid_list fds = {0};
	procfs_list(&fds, "self/fd");
	return (struct fd_usage){(long)fds.count, MIN(sysconf(_SC_OPEN_MAX), MOST_FDS)};
}

struct fd_budget fd_budget_claim(void)
{
	struct fd_usage usage = fd_usage_read();

	/* Once there are threads, each doubling of the table would stall for milliseconds. */
	int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, usage.limit - 1);
	cleanup_close(&highest);
	return (struct fd_budget){usage.limit - usage.open - RESERVED_FDS};
}
