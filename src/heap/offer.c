#include "heap/offer.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <string.h>

/* The number may be another file's by now, so it is pinned and checked before it is opened. */
int offer_take(pid_t tid, int fd, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
	AUTO_CLOSE int pinned = procfs_open_path(path, O_PATH | O_CLOEXEC);
	AUTO_FREE char *link = pinned < 0 ? NULL : procfs_link("self/fd/%d", pinned);
	AUTO_FREE char *expected = xasprintf("/memfd:%s (deleted)", name);
	struct stat file;
	if (!link || strcmp(link, expected) != 0 || fstat(pinned, &file) != 0 ||
	    !S_ISREG(file.st_mode) || file.st_size != 0)
		return -1;
	AUTO_FREE char *own = xasprintf("/proc/self/fd/%d", pinned);
	return procfs_open_path(own, O_RDWR | O_CLOEXEC);
}

int offer_search(pid_t tid, const char *name)
{
	AUTO_ARRAY pid_list fds = {0};
	procfs_list(&fds, "%d/fd", tid);
	int taken = -1;
	for (size_t i = 0; taken < 0 && i < fds.count; i++)
		taken = offer_take(tid, fds.items[i], name);
	return taken;
}
