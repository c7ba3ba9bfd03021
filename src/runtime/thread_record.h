/* The C library's record of a thread, which a pthread_t points to. */
#pragma once

#include "target/memory.h"

/* An id from the process's own pid namespace. It is right after a fork too. */
pid_t tid_in_thread_record(const struct memory *memory, uint64_t pthread);
