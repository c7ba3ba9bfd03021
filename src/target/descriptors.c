#include "target/descriptors.h"

#include "base/cleanup.h"
#include "target/memory.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/major.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum { PATH_SIZE = 64, FIRST_ENDLESS_MINOR = 5, LAST_ENDLESS_MINOR = 9 };

/* Returns -1 if the descriptor is closed. */
static int64_t read_info(pid_t tid, uint64_t fd, const char *key, int base)
{
	AUTO_FREE char *info = procfs_read(NULL, "%d/fdinfo/%d", tid, (int)fd);
	const char *text = procfs_status_text(info, key);
	return text ? strtoll(text, NULL, base) : -1;
}

/* Many serial drivers have no fixed number, but sysfs knows their class. */
static bool is_terminal(dev_t device)
{
	unsigned driver = major(device);
	if (driver == TTY_MAJOR || driver == TTYAUX_MAJOR || driver == UNIX98_PTY_SLAVE_MAJOR)
		return true;
	char path[PATH_SIZE];
	struct stat class, terminals;
	snprintf(path, sizeof path, "/sys/dev/char/%u:%u/subsystem", driver, minor(device));
	return kernel_stat(path, &class) == 0 && kernel_stat("/sys/class/tty", &terminals) == 0 &&
	       class.st_ino == terminals.st_ino;
}

static enum descriptor_kind device_kind(dev_t device)
{
	if (major(device) == MEM_MAJOR && minor(device) >= FIRST_ENDLESS_MINOR &&
	    minor(device) <= LAST_ENDLESS_MINOR)
		return DESCRIPTOR_ENDLESS;
	return is_terminal(device) ? DESCRIPTOR_TERMINAL : DESCRIPTOR_DEVICE;
}

enum descriptor_kind descriptor_kind(pid_t tid, uint64_t fd)
{
	struct stat file = procfs_stat_fd(tid, (int)fd);
	switch (file.st_mode & S_IFMT) {
	case S_IFREG:
	case S_IFBLK:
		return DESCRIPTOR_FILE;
	case S_IFIFO:
		return DESCRIPTOR_PIPE;
	case S_IFSOCK:
		return DESCRIPTOR_SOCKET;
	case S_IFCHR:
		return device_kind(file.st_rdev);
	default:
		return file.st_ino && !(file.st_mode & S_IFMT) ? DESCRIPTOR_EVENTS
							       : DESCRIPTOR_OTHER;
	}
}

bool descriptor_is_blocking(pid_t tid, uint64_t fd)
{
	return !(read_info(tid, fd, "flags", 8) & O_NONBLOCK);
}

/* The kernel names the protocol in an attribute (sockfs_xattr_get). */
struct protocol_name descriptor_protocol(pid_t tid, uint64_t fd)
{
	char path[PATH_SIZE];
	struct protocol_name name = {""};
	snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
	getxattr(path, "system.sockprotoname", name.text, sizeof name.text - 1);
	return name;
}

/* Each line is "ADDRESS: REFERENCES PROTOCOL FLAGS TYPE STATE INODE PATH" (unix_seq_show). */
static bool is_listed_as_stream(pid_t tid, uint64_t inode)
{
	AUTO_FREE char *table = procfs_read(NULL, "%d/net/unix", tid);
	for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
		unsigned type;
		uint64_t listed;
		if (sscanf(line, "%*s %*x %*x %*x %x %*x %" SCNu64, &type, &listed) == 2 &&
		    listed == inode)
			return type == SOCK_STREAM;
	}
	return false;
}

/* Before Linux 5.15, every type of Unix socket has the same name. */
bool descriptor_is_stream_socket(pid_t tid, uint64_t fd)
{
	struct protocol_name name = descriptor_protocol(tid, fd);
	if (strcmp(name.text, "UNIX") == 0)
		return is_listed_as_stream(tid, procfs_stat_fd(tid, (int)fd).st_ino);
	return strstr(name.text, "TCP") || strcmp(name.text, "UNIX-STREAM") == 0;
}

bool descriptor_is_at_end(pid_t tid, uint64_t fd, uint64_t offset_address)
{
	struct process_memory process = process_memory_of(tid);
	struct stat file = procfs_stat_fd(tid, (int)fd);
	int64_t offset = INT64_MAX;
	if (!S_ISREG(file.st_mode))
		return false;
	if (offset_address)
		memory_read(&process.memory, offset_address, &offset, sizeof offset);
	else
		offset = read_info(tid, fd, "pos", 10);
	return offset >= file.st_size;
}

int64_t descriptor_ring_completions(pid_t tid, uint64_t fd)
{
	int64_t head = read_info(tid, fd, "CqHead", 10);
	return head < 0 ? -1 : (int64_t)(uint32_t)(read_info(tid, fd, "CqTail", 10) - head);
}
