#include "stream/atomic_file.h"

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

static bool fail(const struct atomic_file *file, struct error *error)
{
	int number = errno;
	error_set(error, "cannot write %s: %s%s", file->name, strerror(number), remedy_for(number));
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
	struct statfs filesystem;
	return statfs(folder, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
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
static int own_descriptor(const char *path, const struct stat *status)
{
	char *end;
	long fd = strtol(path + folder_length(path), &end, 10);
	struct stat own;
	bool same = !*end && fd <= INT_MAX && is_in_procfs(path) && fstat((int)fd, &own) == 0 &&
		    own.st_dev == status->st_dev && own.st_ino == status->st_ino;
	return same ? (int)fd : -1;
}

/* Unlike opening it again, this keeps the position and works for a socket. */
static bool share_descriptor(struct atomic_file *file, int fd)
{
	file->published = true;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD);
	if (file->fd < 0)
		return false;
	return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY || fail_with(EBADF);
}

static bool open_directly(struct atomic_file *file)
{
	file->published = true;
	file->fd = open(file->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	return file->fd >= 0;
}

static bool create_beside(struct atomic_file *file, mode_t mode)
{
	AUTO_FREE char *folder = sibling(file->path, ".");
	if (access(OWN_DESCRIPTORS, X_OK) == 0)
		file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return true;
	AUTO_FREE char *temporary = hidden_sibling(file->path);
	file->fd = open(temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		file->temporary = TAKE(temporary);
	return file->fd >= 0;
}

static bool create_elsewhere(struct atomic_file *file)
{
	file->fd = open(P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (file->fd < 0)
		file->fd = memfd_create("sprof-output", MFD_CLOEXEC);
	return file->fd >= 0;
}

/* A rename must keep the old file's owner, mode and hard links; else it is written over. */
static bool create_replacement(struct atomic_file *file, const struct stat *old)
{
	file->old_fd = open(file->path, O_WRONLY | O_CLOEXEC);
	if (file->old_fd < 0)
		return false;
	bool beside = create_beside(file, S_IRUSR | S_IWUSR);
	file->in_place = !beside || old->st_nlink > 1 ||
			 fchown(file->fd, old->st_uid, old->st_gid) != 0 ||
			 fchmod(file->fd, old->st_mode & ACCESSPERMS) != 0;
	return beside || create_elsewhere(file);
}

static bool create(struct atomic_file *file)
{
	struct stat old;
	bool exists = stat(file->name, &old) == 0;
	if (!exists && errno != ENOENT)
		return false;
	file->path = follow_links(file->name);
	if (!file->path[folder_length(file->path)])
		return fail_with(EISDIR);

	int own = exists ? own_descriptor(file->path, &old) : -1;
	if (own >= 0)
		return share_descriptor(file, own);
	if (exists && !S_ISREG(old.st_mode))
		return open_directly(file);
	if (exists && !file->new_name)
		return create_replacement(file, &old);
	return create_beside(file, DEFFILEMODE);
}

bool atomic_file_init(struct atomic_file *file, const char *path, bool new_name,
		      struct error *error)
{
	*file = (struct atomic_file){.fd = -1, .old_fd = -1, .new_name = new_name};
	file->name = xstrdup(path ? path : "standard output");
	if (!file->name[0])
		return error_set(error, "the output's name is empty; name a file, or - for "
					"standard output");
	return (path ? create(file) : share_descriptor(file, STDOUT_FILENO)) || fail(file, error);
}

static void remove_temporary(struct atomic_file *file)
{
	AUTO_FREE char *temporary = TAKE(file->temporary);
	if (temporary)
		unlink(temporary);
}

void atomic_file_deinit(struct atomic_file *file)
{
	cleanup_close(&file->fd);
	cleanup_close(&file->old_fd);
	remove_temporary(file);
	free(file->name);
	free(file->path);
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

bool atomic_file_write(struct atomic_file *file, const void *bytes, size_t size,
		       struct error *error)
{
	return write_all(file->fd, bytes, size) || fail(file, error);
}

/* Fails with EEXIST if the name is taken. */
static bool link_as(struct atomic_file *file, const char *path)
{
	if (!file->temporary) {
		AUTO_FREE char *self = xasprintf(OWN_DESCRIPTORS "/%d", file->fd);
		return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
	}
	/* Some file systems have no hard links, and others take no flags on a rename. */
	return renameat2(AT_FDCWD, file->temporary, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
	       (errno != EEXIST && link(file->temporary, path) == 0);
}

static bool take_free_name(struct atomic_file *file)
{
	if (link_as(file, file->path))
		return true;
	for (unsigned number = 1; errno == EEXIST; number++) {
		AUTO_FREE char *path = numbered(file->path, number);
		if (link_as(file, path)) {
			free(file->name);
			file->name = TAKE(path);
			return true;
		}
	}
	return false;
}

static bool rename_over(struct atomic_file *file)
{
	if (!file->temporary) {
		if (link_as(file, file->path))
			return true;
		AUTO_FREE char *temporary = hidden_sibling(file->path);
		if (!link_as(file, temporary))
			return false;
		file->temporary = TAKE(temporary);
	}
	return rename(file->temporary, file->path) == 0;
}

static bool write_over(struct atomic_file *file)
{
	if (ftruncate(file->old_fd, 0) != 0)
		return false;
	AUTO_FREE char *chunk = xcalloc(COPY_CHUNK, 1);
	ssize_t size;
	for (off_t at = 0; (size = pread(file->fd, chunk, COPY_CHUNK, at)) > 0; at += size)
		if (!write_all(file->old_fd, chunk, (size_t)size))
			return false;
	cleanup_close(&file->fd);
	file->fd = take_fd(&file->old_fd);
	return size == 0;
}

static bool take_name(struct atomic_file *file)
{
	if (file->new_name)
		return take_free_name(file);
	if (!file->in_place && rename_over(file))
		return true;
	/* A file that is a mount point, as in containers, also comes here. */
	return file->old_fd >= 0 && write_over(file);
}

bool atomic_file_publish(struct atomic_file *file, struct error *error)
{
	/* A network file system may report a failed write only on a close. */
	int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD);
	if ((copy >= 0 && close(copy) != 0) || (!file->published && !take_name(file)))
		return fail(file, error);
	file->published = true;
	cleanup_close(&file->old_fd);
	remove_temporary(file);
	return true;
}
