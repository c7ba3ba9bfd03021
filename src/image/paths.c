#include "image/paths.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

char *path_join(const char *folder, const char *path)
{
	AUTO_FREE char *joined = folder && *folder && *path != '/'
					 ? xasprintf("%.*s/%.*s", PATH_MAX, folder, PATH_MAX, path)
					 : xstrndup(path, PATH_MAX);
	char *tidy = xcalloc(strlen(joined) + 2, 1), *start = tidy;
	if (*joined == '/')
		*start++ = '/';

	char *end = start, *rest = joined;
	size_t depth = 0; /* how many of the parts written a ".." can take back */
	for (const char *part; (part = strsep(&rest, "/"));) {
		bool up = strcmp(part, "..") == 0;
		if (up && depth > 0) {
			end = memrchr(start, '/', (size_t)(end - start)) ?: start;
			depth--;
		} else if (*part && strcmp(part, ".") != 0) {
			end = stpcpy(stpcpy(end, end > start ? "/" : ""), part);
			depth += !up;
		}
	}
	*end = '\0';
	return tidy;
}

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');
	return xstrndup(path, slash ? (size_t)(slash - path) + 1 : 0);
}

int open_regular_file(int folder, const char *path, int flags)
{
	AUTO_CLOSE int handle = openat(folder, path, O_PATH | O_CLOEXEC | flags);
	struct stat status;
	if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
		return -1;
	AUTO_FREE char *same_file = xasprintf("/proc/self/fd/%d", handle);
	return open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
