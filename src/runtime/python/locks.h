/* Which of Python's locks a thread waits for, and who holds it. */
#pragma once

#include "runtime/python/reader.h"

struct lock_reader;

/* All three must outlive the result. */
struct lock_reader *lock_reader_create(const struct python_runtime *runtime,
				       const struct memory *memory, struct python_reader *stacks);
void lock_reader_destroy(struct lock_reader *reader);

/* These are the hooks `waited_lock` and `lock_holder`. Each is usually one or two system calls. */
bool lock_reader_identify(struct lock_reader *reader, const struct futex_wait *wait,
			  struct runtime_lock *lock);
pid_t lock_reader_holder(struct lock_reader *reader, const struct runtime_lock *lock);
