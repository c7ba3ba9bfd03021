#include "target/waiting_call.h"

#include "base/macros.h"
#include "target/old_headers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Programs leave unused entries in the lists of poll. */
enum { MOST_POLL_ENTRIES = 16, SELECT_SETS = 3 };

static const struct waited_object nothing = {.kind = WAITED_NOTHING};

static struct waited_object one_descriptor(enum waited_kind kind, uint64_t fd)
{
	return (struct waited_object){.kind = kind, .fds = {(int)fd}, .fd_count = 1};
}

static struct waited_object path_at(uint64_t folder_fd, uint64_t address)
{
	struct waited_object object = one_descriptor(WAITED_PATH, folder_fd);
	object.path_address = address;
	return object;
}

static struct waited_object child(pid_t pid)
{
	return (struct waited_object){.kind = WAITED_CHILD, .inner_child = MAX(pid, 0)};
}

/* Returns false if there are too many. */
static bool add_descriptor(struct waited_object *object, int fd)
{
	for (size_t i = 0; i < object->fd_count; i++)
		if (object->fds[i] == fd)
			return true;
	if (object->fd_count == MOST_WAITED_DESCRIPTORS)
		return false;
	object->kind = WAITED_DESCRIPTORS;
	object->fds[object->fd_count++] = fd;
	return true;
}

static struct waited_object polled(const struct memory *memory, const uint64_t *arguments)
{
	struct waited_object object = nothing;
	struct pollfd entries[MOST_POLL_ENTRIES];
	uint32_t count = (uint32_t)arguments[1];
	if (count == 0 || count > MOST_POLL_ENTRIES ||
	    !memory_read(memory, arguments[0], entries, count * sizeof *entries))
		return nothing;
	for (uint32_t i = 0; i < count; i++)
		if (entries[i].fd >= 0 && !add_descriptor(&object, entries[i].fd))
			return nothing;
	return object;
}

static struct waited_object selected(const struct memory *memory, const uint64_t *arguments)
{
	struct waited_object object = nothing;
	uint32_t count = (uint32_t)arguments[0];
	for (int which = 1; which <= SELECT_SETS && count <= FD_SETSIZE; which++) {
		fd_set set = {0};
		if (arguments[which] &&
		    !memory_read(memory, arguments[which], &set, (count + 7) / 8))
			return nothing;
		for (int fd = 0; fd < (int)count; fd++)
			if (FD_ISSET(fd, &set) && !add_descriptor(&object, fd))
				return nothing;
	}
	return object;
}

/* Either end can block. */
static struct waited_object both_ends(uint64_t from, uint64_t to)
{
	struct waited_object object = one_descriptor(WAITED_DESCRIPTORS, from);
	add_descriptor(&object, (int)to);
	return object;
}

/* The calls that aarch64 does without. */
static struct waited_object of_older_call(const struct memory *memory,
					  const struct blocked_call *call)
{
	switch (call->number) {
#if defined(__x86_64__)
	case SYS_poll:
		return polled(memory, call->arguments);
	case SYS_select:
		return selected(memory, call->arguments);
	case SYS_open:
	case SYS_creat:
	case SYS_stat:
	case SYS_lstat:
	case SYS_access:
	case SYS_unlink:
	case SYS_rename:
	case SYS_mkdir:
	case SYS_rmdir:
	case SYS_readlink:
		return path_at((uint64_t)AT_FDCWD, call->arguments[0]);
#endif
	default:
		(void)memory;
		return nothing;
	}
}

struct waited_object waited_object_of(const struct memory *memory, const struct blocked_call *call)
{
	const uint64_t *arguments = call->arguments;
	switch (call->number) {
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_syncfs:
	case SYS_sync_file_range:
	case SYS_fallocate:
	case SYS_ftruncate:
	case SYS_fstat:
	case SYS_getdents64:
	case SYS_ioctl:
	case SYS_readahead:
	case SYS_vmsplice:
	case SYS_mq_timedsend:
	case SYS_mq_timedreceive:
		return one_descriptor(WAITED_DESCRIPTORS, arguments[0]);
	case SYS_sendfile:
		return both_ends(arguments[1], arguments[0]);
	case SYS_tee:
		return both_ends(arguments[0], arguments[1]);
	case SYS_splice:
	case SYS_copy_file_range:
		return both_ends(arguments[0], arguments[2]);
	case SYS_ppoll:
		return polled(memory, arguments);
	case SYS_pselect6:
		return selected(memory, arguments);
	case SYS_openat:
	case SYS_openat2:
	case SYS_newfstatat:
	case SYS_statx:
	case SYS_faccessat:
	case SYS_unlinkat:
	case SYS_renameat:
	case SYS_renameat2:
	case SYS_mkdirat:
	case SYS_readlinkat:
		return path_at(arguments[0], arguments[1]);
	case SYS_wait4:
		return child((pid_t)arguments[0]);
	case SYS_waitid:
		return child((int)arguments[0] == P_PID ? (pid_t)arguments[1] : 0);
	case SYS_flock:
		return one_descriptor(WAITED_FILE_LOCK, arguments[0]);
	case SYS_fcntl:
		return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW
			       ? one_descriptor(WAITED_FILE_LOCK, arguments[0])
			       : nothing;
	default:
		return of_older_call(memory, call);
	}
}
