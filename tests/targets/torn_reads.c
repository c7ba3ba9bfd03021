/* Preloaded into sprof, pauses in the middle of one read in eight, as losing its CPU would. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
			 const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
	if (liovcnt < 2 || liovcnt != riovcnt || random() % 8 != 0)
		return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);

	unsigned long first = 1 + (unsigned long)random() % (liovcnt - 1), rest = liovcnt - first;
	ssize_t wanted = 0;
	for (unsigned long i = 0; i < first; i++)
		wanted += (ssize_t)lvec[i].iov_len;
	ssize_t before = syscall(SYS_process_vm_readv, pid, lvec, first, rvec, first, flags);
	if (before != wanted)
		return before;
	usleep((useconds_t)(random() % 500));
	ssize_t after =
		syscall(SYS_process_vm_readv, pid, lvec + first, rest, rvec + first, rest, flags);
	return after < 0 ? before : before + after;
}
