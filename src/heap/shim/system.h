/* System calls that need no C library and no data. Each returns a negated errno on failure. */
#pragma once

#include "base/clock.h"

#if defined(__x86_64__)
#include "heap/shim/arch_x86_64.h"
#elif defined(__aarch64__)
#include "heap/shim/arch_aarch64.h"
#endif

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* sprof cannot wake a thread that shares no memory with it yet, so that naps and looks again. */
enum { NAP_NSEC = 100000, NAPS_A_SECOND = NSEC_PER_SEC / NAP_NSEC };

INLINE void nap(void)
{
	uint32_t unchanged = 0;
	struct timespec length = {.tv_nsec = NAP_NSEC};
	system_call(SYS_futex, (long)&unchanged, FUTEX_WAIT_PRIVATE, 0, (long)&length, 0, 0);
}

/*
 * Gives 0 for a 32-bit word that is zero, -EAGAIN for any other, and -EFAULT if it is not mapped.
 * Even strict sandboxes allow futex, and this call wakes and requeues nobody.
 */
INLINE long probe_word(uint64_t address)
{
	return system_call(SYS_futex, (long)address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, (long)address,
			   0);
}

INLINE long map_memory(long address, long size, int protection, int flags, long fd)
{
	return system_call(SYS_mmap, address, size, protection, flags, fd, 0);
}

/* An empty memory file, which sprof opens through /proc, fills, and gives its full size last. */
INLINE long offer_open(const char *name)
{
	return system_call(SYS_memfd_create, (long)name, MFD_CLOEXEC | MFD_ALLOW_SEALING, 0, 0, 0,
			   0);
}

INLINE bool offer_is_filled(long fd, long size)
{
	return system_call(SYS_lseek, fd, 0, SEEK_END, 0, 0, 0) == size;
}

INLINE void offer_close(long fd)
{
	system_call(SYS_close, fd, 0, 0, 0, 0, 0);
}
