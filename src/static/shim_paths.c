/*
 * The preloaded shim needs a real file that outlasts sprof: a daemon keeps its path in LD_PRELOAD,
 * and a path that has gone could be taken by another user. So each user keeps one copy of each
 * build, in a folder that nobody else may write to.
 */
#include "heap/shim_paths.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "static/embed.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

EMBED(preloaded, ".libs/" PRELOADED_SHIM);
EMBED(attached, ATTACHED_SHIM);

static bool write_bytes(int fd, const char *start, const char *end)
{
	return fd >= 0 && write(fd, start, (size_t)(end - start)) == end - start;
}

/* Children of another user read it too, whatever the umask. */
static bool make_own_folder(const char *path)
{
	struct stat status;
	if (mkdir(path, 0700) == 0)
		chmod(path, 0755);
	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* A crash may have left a part of it. A whole one stays, since processes may have it mapped. */
static bool is_intact(const char *path)
{
	size_t size = (size_t)(preloaded_end - preloaded);
	AUTO_FREE char *bytes = xcalloc(size + 1, 1);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return read(fd, bytes, size + 1) == (ssize_t)size && memcmp(bytes, preloaded, size) == 0;
}

static char *unpack_in(const char *parent)
{
	AUTO_FREE char *real = parent ? realpath(parent, NULL) : NULL;
	struct statvfs system;
	if (!real || strpbrk(real, ":;") || statvfs(real, &system) != 0 ||
	    system.f_flag & ST_NOEXEC)
		return NULL;
	AUTO_FREE char *users = xasprintf("%s/sprof-%u", real, geteuid());
	AUTO_FREE char *builds =
		xasprintf("%s/%016" PRIx64, users,
			  hash_bytes(preloaded, (size_t)(preloaded_end - preloaded)));
	if (!make_own_folder(users) || !make_own_folder(builds))
		return NULL;

	AUTO_FREE char *path = xasprintf("%s/" PRELOADED_SHIM, builds);
	if (is_intact(path))
		return TAKE(path);
	AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
	if (write_bytes(fd, preloaded, preloaded_end) && fchmod(fd, 0644) == 0 &&
	    rename(draft, path) == 0)
		return TAKE(path);
	unlink(draft);
	return NULL;
}

char *preloaded_shim_path(struct error *error)
{
	/* Where the others forbid programs, sprof's own folder evidently does not. */
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *parents[] = {getenv("TMPDIR"), "/tmp", "/var/tmp",
				 program ? dirname(program) : NULL};
	char *path = NULL;
	for (size_t i = 0; !path && i < COUNT_OF(parents); i++)
		path = unpack_in(parents[i]);
	if (!path)
		error_set(
			error,
			"--mode heap must unpack a library for the command, and cannot in TMPDIR, "
			"/tmp, /var/tmp or beside sprof; set TMPDIR to a folder of yours that has "
			"room and is not mounted noexec, or use --pid");
	return path;
}

/* Only sprof reads this one. */
char *attached_shim_path(struct error *error)
{
	static int fd = -1;
	if (fd < 0) {
		AUTO_CLOSE int made = memfd_create(ATTACHED_SHIM, MFD_CLOEXEC);
		if (!write_bytes(made, attached, attached_end)) {
			error_set_errno(error, "cannot unpack the code that --mode heap needs");
			return NULL;
		}
		fd = take_fd(&made);
	}
	return xasprintf("/proc/self/fd/%d", fd);
}
