#include "target/transfers.h"

#include "base/cleanup.h"
#include "target/memory.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum { SMALLEST_PAGE = 4096 };

static bool is_blocking(pid_t tid, uint64_t fd)
{
	AUTO_FREE char *info = procfs_read(NULL, "%d/fdinfo/%d", tid, (int)fd);
	const char *flags = procfs_status_text(info, "flags");
	return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}

static struct stat file_of(pid_t tid, uint64_t fd)
{
	char path[64];
	struct stat file;
	snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
	return stat(path, &file) == 0 ? file : (struct stat){0};
}

/* /dev/zero, /dev/urandom and their kin always have more to give. */
static bool is_endless(pid_t tid, uint64_t fd)
{
	struct stat file = file_of(tid, fd);
	return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR;
}

/* Only a full disk shortens a write to a file. */
static bool takes_all(pid_t tid, uint64_t fd)
{
	return is_blocking(tid, fd) && !S_ISREG(file_of(tid, fd).st_mode);
}

static uint64_t vector_size(pid_t tid, uint64_t address, uint64_t count)
{
	struct process_memory process = process_memory_of(tid);
	struct iovec parts[IOV_MAX];
	uint64_t size = 0;
	if (count <= IOV_MAX && memory_read(&process.memory, address, parts, count * sizeof *parts))
		while (count-- > 0)
			size += parts[count].iov_len;
	return size;
}

static uint64_t message_size(pid_t tid, uint64_t address)
{
	struct process_memory process = process_memory_of(tid);
	struct msghdr message;
	if (!memory_read(&process.memory, address, &message, sizeof message))
		return 0;
	return vector_size(tid, (uint64_t)message.msg_iov, message.msg_iovlen);
}

static bool waits_for_all(uint64_t flags)
{
	return (flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL;
}

bool transfer_was_cut(pid_t tid, const struct finished_call *call)
{
	if (call->number < 0 || call->result <= 0)
		return false;
	const uint64_t *argument = call->arguments;
	uint64_t done = (uint64_t)call->result, fd = argument[0];
	switch (call->number) {
	case SYS_getrandom:
		return done < argument[1];
	case SYS_read:
		return done < argument[2] && done % SMALLEST_PAGE == 0 && is_endless(tid, fd);
	case SYS_write:
		return done < argument[2] && takes_all(tid, fd);
	case SYS_writev:
		return done < vector_size(tid, argument[1], argument[2]) && takes_all(tid, fd);
	case SYS_sendto:
		return done < argument[2] && !(argument[3] & MSG_DONTWAIT) && is_blocking(tid, fd);
	case SYS_sendmsg:
		return !(argument[2] & MSG_DONTWAIT) && done < message_size(tid, argument[1]) &&
		       is_blocking(tid, fd);
	case SYS_recvfrom:
		return done < argument[2] && waits_for_all(argument[3]) && is_blocking(tid, fd);
	case SYS_recvmsg:
		return waits_for_all(argument[2]) && done < message_size(tid, argument[1]) &&
		       is_blocking(tid, fd);
	default:
		return false;
	}
}
