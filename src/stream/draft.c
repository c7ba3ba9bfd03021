#include "stream/draft.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* A file with no name can be given one only through this folder. */
#define OWN_DESCRIPTORS "/proc/self/fd"

enum { MAX_LINKS = 40, COPY_CHUNK = 64 * 1024, FIRST_PRIVATE_FD = 3 };

static const char *remedy_for(int number)
{
	switch (number) {
	case ENOENT:
		return "; create the folder first";
	case EACCES:
	case EPERM:
	case EROFS:
		return "; choose a place that you may write to";
	case EISDIR:
		return "; name a file";
	case ENOSPC:
	case EDQUOT:
		return "; free some space or write elsewhere";
	default:
		return "";
	}
}

static bool fail(const struct draft *draft, struct error *error)
{
	int number = errno;
	error_set(error, "cannot write %s: %s%s", draft->name, strerror(number),
		  remedy_for(number));
	error->number = number;
	return false;
}

static bool fail_with(int number)
{
	errno = number;
	return false;
}

/* The length of the path up to and including its last slash. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? (int)(slash + 1 - path) : 0;
}

static char *sibling(const char *path, const char *name)
{
	return xasprintf("%.*s%s", folder_length(path), path, name);
}

static char *hidden_sibling(const char *path)
{
	struct random random = random_fresh();
	return xasprintf("%.*s.sprof-%016" PRIx64, folder_length(path), path, random_next(&random));
}

/* The number goes before the extensions, so that a pattern such as *.jsonl.gz still matches. */
static char *numbered(const char *path, unsigned number)
{
	const char *extensions = strchrnul(path + folder_length(path) + 1, '.');
	return xasprintf("%.*s-%u%s", (int)(extensions - path), path, number, extensions);
}

static bool is_in_procfs(const char *path)
{
	AUTO_FREE char *folder = sibling(path, ".");
	struct statfs system;
	return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Follows dangling links too, but not those of /proc/PID/fd, whose text is no path. */
static char *follow_links(const char *start)
{
	char *path = xstrdup(start);
	for (int links = 0; links < MAX_LINKS; links++) {
		char target[PATH_MAX] = "";
		if (readlink(path, target, sizeof target - 1) < 0 || is_in_procfs(path))
			break;
		AUTO_FREE char *link = path;
		path = target[0] == '/' ? xstrdup(target) : sibling(link, target);
	}
	return path;
}

/* The descriptor that a path such as /dev/stdout stands for, or -1. */
static int own_descriptor(const char *path, const struct stat *file)
{
	char *end;
	long fd = strtol(path + folder_length(path), &end, 10);
	struct stat own;
	bool same = !*end && fd <= INT_MAX && is_in_procfs(path) && fstat((int)fd, &own) == 0 &&
		    own.st_dev == file->st_dev && own.st_ino == file->st_ino;
	return same ? (int)fd : -1;
}

/* Unlike opening it again, this keeps the position and works for a socket. */
static bool share_descriptor(struct draft *draft, int fd)
{
	draft->published = true;
	draft->fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD);
	if (draft->fd < 0)
		return false;
	return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY || fail_with(EBADF);
}

static bool open_directly(struct draft *draft)
{
	draft->published = true;
	draft->fd = open(draft->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	return draft->fd >= 0;
}

static bool create_beside(struct draft *draft, mode_t mode)
{
	AUTO_FREE char *folder = sibling(draft->path, ".");
	if (access(OWN_DESCRIPTORS, X_OK) == 0)
		draft->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (draft->fd >= 0)
		return true;
	AUTO_FREE char *temporary = hidden_sibling(draft->path);
	draft->fd = open(temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (draft->fd >= 0)
		draft->temporary = TAKE(temporary);
	return draft->fd >= 0;
}

static bool create_elsewhere(struct draft *draft)
{
	draft->fd = open(P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (draft->fd < 0)
		draft->fd = memfd_create("sprof-output", MFD_CLOEXEC);
	return draft->fd >= 0;
}

/* A new file takes the old one's place only if it can have its owner, mode and every name. */
static bool create_replacement(struct draft *draft, const struct stat *old)
{
	draft->old_fd = open(draft->path, O_WRONLY | O_CLOEXEC);
	if (draft->old_fd < 0)
		return false;
	bool beside = create_beside(draft, S_IRUSR | S_IWUSR);
	draft->in_place = !beside || old->st_nlink > 1 ||
			  fchown(draft->fd, old->st_uid, old->st_gid) != 0 ||
			  fchmod(draft->fd, old->st_mode & ACCESSPERMS) != 0;
	return beside || create_elsewhere(draft);
}

static bool create(struct draft *draft)
{
	struct stat old;
	bool exists = stat(draft->name, &old) == 0;
	if (!exists && errno != ENOENT)
		return false;
	draft->path = follow_links(draft->name);
	if (!draft->path[folder_length(draft->path)])
		return fail_with(EISDIR);

	int own = exists ? own_descriptor(draft->path, &old) : -1;
	if (own >= 0)
		return share_descriptor(draft, own);
	if (exists && !S_ISREG(old.st_mode))
		return open_directly(draft);
	if (exists && !draft->new_name)
		return create_replacement(draft, &old);
	return create_beside(draft, DEFFILEMODE);
}

bool draft_init(struct draft *draft, const char *path, bool new_name, struct error *error)
{
	*draft = (struct draft){.fd = -1, .old_fd = -1, .new_name = new_name};
	draft->name = xstrdup(path ? path : "standard output");
	if (!draft->name[0])
		return error_set(error, "the output's name is empty; name a file, or - for "
					"standard output");
	return (path ? create(draft) : share_descriptor(draft, STDOUT_FILENO)) ||
	       fail(draft, error);
}

static void remove_temporary(struct draft *draft)
{
	AUTO_FREE char *temporary = TAKE(draft->temporary);
	if (temporary)
		unlink(temporary);
}

void draft_deinit(struct draft *draft)
{
	cleanup_close(&draft->fd);
	cleanup_close(&draft->old_fd);
	remove_temporary(draft);
	free(draft->name);
	free(draft->path);
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	while (size > 0) {
		ssize_t written = write(fd, bytes, size);
		if (written >= 0) {
			bytes += written;
			size -= (size_t)written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

bool draft_write(struct draft *draft, const void *bytes, size_t size, struct error *error)
{
	return write_all(draft->fd, bytes, size) || fail(draft, error);
}

/* Fails with EEXIST if the name is taken. */
static bool link_as(struct draft *draft, const char *path)
{
	if (!draft->temporary) {
		AUTO_FREE char *self = xasprintf(OWN_DESCRIPTORS "/%d", draft->fd);
		return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
	}
	/* Some file systems have no hard links, and others take no flags on a rename. */
	return renameat2(AT_FDCWD, draft->temporary, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
	       (errno != EEXIST && link(draft->temporary, path) == 0);
}

static bool take_free_name(struct draft *draft)
{
	if (link_as(draft, draft->path))
		return true;
	for (unsigned number = 1; errno == EEXIST; number++) {
		AUTO_FREE char *path = numbered(draft->path, number);
		if (link_as(draft, path)) {
			free(draft->name);
			draft->name = TAKE(path);
			return true;
		}
	}
	return false;
}

static bool rename_over(struct draft *draft)
{
	if (!draft->temporary) {
		if (link_as(draft, draft->path))
			return true;
		AUTO_FREE char *temporary = hidden_sibling(draft->path);
		if (!link_as(draft, temporary))
			return false;
		draft->temporary = TAKE(temporary);
	}
	return rename(draft->temporary, draft->path) == 0;
}

static bool write_over(struct draft *draft)
{
	if (ftruncate(draft->old_fd, 0) != 0)
		return false;
	AUTO_FREE char *chunk = xcalloc(COPY_CHUNK, 1);
	ssize_t size;
	for (off_t at = 0; (size = pread(draft->fd, chunk, COPY_CHUNK, at)) > 0; at += size)
		if (!write_all(draft->old_fd, chunk, (size_t)size))
			return false;
	cleanup_close(&draft->fd);
	draft->fd = take_fd(&draft->old_fd);
	return size == 0;
}

static bool take_name(struct draft *draft)
{
	if (draft->new_name)
		return take_free_name(draft);
	if (!draft->in_place && rename_over(draft))
		return true;
	/* A file that is a mount point, as in containers, also comes here. */
	return draft->old_fd >= 0 && write_over(draft);
}

bool draft_publish(struct draft *draft, struct error *error)
{
	/* A network file system may report a failed write only on a close. */
	int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD);
	if ((copy >= 0 && close(copy) != 0) || (!draft->published && !take_name(draft)))
		return fail(draft, error);
	draft->published = true;
	cleanup_close(&draft->old_fd);
	remove_temporary(draft);
	return true;
}
