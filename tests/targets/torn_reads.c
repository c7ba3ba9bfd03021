/* Preloaded into sprof, pauses in the middle of one read in eight, as losing its CPU would. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	if (count < 2 || count != remote_count || random() % 8 != 0)
		return syscall(SYS_process_vm_readv, pid, local, count, remote, remote_count,
			       flags);

	unsigned long first = 1 + (unsigned long)random() % (count - 1), rest = count - first;
	ssize_t wanted = 0;
	for (unsigned long i = 0; i < first; i++)
		wanted += (ssize_t)local[i].iov_len;
	ssize_t before = syscall(SYS_process_vm_readv, pid, local, first, remote, first, flags);
	if (before != wanted)
		return before;
	usleep((useconds_t)(random() % 500));
	ssize_t after = syscall(SYS_process_vm_readv, pid, local + first, rest, remote + first,
				rest, flags);
	return after < 0 ? before : before + after;
}
