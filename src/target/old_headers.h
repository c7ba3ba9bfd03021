/*
 * What sprof uses of Linux and the headers of glibc 2.28 and Linux 4.18 lack. A program that was
 * built with those must still know the calls of a later kernel, which a stop could cut.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From 424 on, a call has one number on every architecture. */
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

/* The IORING_ENTER_ flags of linux/io_uring.h, of Linux 5.1. */
enum { RING_ENTER_GETEVENTS = 1 << 0, RING_ENTER_SQ_WAKEUP = 1 << 1 };

/* PERF_SAMPLE_DATA_PAGE_SIZE, of Linux 5.11. */
#define SAMPLE_PAGE_SIZE (UINT64_C(1) << 22)

/* inherit_thread, of Linux 5.13: bit 35 of the flags, which follow read_format. */
static inline void perf_event_set_inherit_thread(struct perf_event_attr *event)
{
	((unsigned char *)(&event->read_format + 1))[35 / 8] |= 1 << 35 % 8;
}

static inline pid_t own_tid(void)
{
	return (pid_t)syscall(SYS_gettid);
}
