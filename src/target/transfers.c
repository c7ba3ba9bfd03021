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

enum { SMALLEST_PAGE = 4096, LARGEST_TRANSFER = 0x7ffff000 };

/* Returns -1 if the descriptor is closed. */
static int64_t fd_info(pid_t tid, uint64_t fd, const char *key, int base)
{
	AUTO_FREE char *info = procfs_read(NULL, "%d/fdinfo/%d", tid, (int)fd);
	const char *text = procfs_status_text(info, key);
	return text ? strtoll(text, NULL, base) : -1;
}

static bool is_blocking(pid_t tid, uint64_t fd)
{
	return !(fd_info(tid, fd, "flags", 8) & O_NONBLOCK);
}

/* /dev/zero, /dev/urandom and their kin always have more to give. */
static bool is_endless(pid_t tid, uint64_t fd)
{
	struct stat file = procfs_stat_fd(tid, (int)fd);
	return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR;
}

/* Only a full disk shortens a write to a file. */
static bool takes_all(pid_t tid, uint64_t fd)
{
	return is_blocking(tid, fd) && !S_ISREG(procfs_stat_fd(tid, (int)fd).st_mode);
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

/* sendfile also ends early at the end of its input, and when it has filled a pipe. */
static bool had_more_to_send(pid_t tid, const uint64_t *argument)
{
	struct process_memory process = process_memory_of(tid);
	int64_t offset = fd_info(tid, argument[1], "pos", 10);
	if (argument[2] && !memory_read(&process.memory, argument[2], &offset, sizeof offset))
		return false;
	return offset < procfs_stat_fd(tid, (int)argument[1]).st_size &&
	       is_blocking(tid, argument[0]) &&
	       !S_ISFIFO(procfs_stat_fd(tid, (int)argument[0]).st_mode);
}

static bool waits_for_all(uint64_t flags)
{
	return (flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL;
}

bool transfer_was_cut(pid_t tid, const struct finished_call *call)
{
	if (call->number < 0 || call->result <= 0 || call->result == LARGEST_TRANSFER)
		return false;
	const uint64_t *argument = call->arguments;
	uint64_t done = (uint64_t)call->result, fd = argument[0];
	switch (call->number) {
	case SYS_getrandom:
		return done < argument[1];
	case SYS_read:
	case SYS_pread64:
		return done < argument[2] && done % SMALLEST_PAGE == 0 && is_endless(tid, fd);
	case SYS_readv:
	case SYS_preadv:
	case SYS_preadv2:
		return done < vector_size(tid, argument[1], argument[2]) && is_endless(tid, fd);
	case SYS_sendfile:
		return done < argument[3] && had_more_to_send(tid, argument);
	case SYS_write:
		return done < argument[2] && takes_all(tid, fd);
	case SYS_writev:
	case SYS_pwritev2:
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
