/* The C library's record of a thread, which a pthread_t points to. */
#pragma once

#include "target/memory.h"

#if defined(__x86_64__)
enum { GLIBC_TID_AT = 720, MUSL_TID_AT = 48 };
#elif defined(__aarch64__)
enum { GLIBC_TID_AT = 208, MUSL_TID_AT = 32 };
#endif

static inline bool may_be_tid(pid_t number)
{
	enum { TID_LIMIT = 1 << 22 };
	return number > 0 && number <= TID_LIMIT;
}

/* An id from the process's own pid namespace. It is right after a fork too. */
pid_t tid_in_thread_record(const struct memory *memory, uint64_t pthread);
