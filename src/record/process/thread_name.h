/* Keeps up with each thread's name: the one that its runtime has for it, or else the kernel's. */
#pragma once

#include "record/process/process.h"
#include "record/writer/buffer.h"

/* Defines the thread, with a name that is read unless it is given. */
void thread_name_init(struct thread *thread, struct sample_buffer *buffer, const char *text);
void thread_name_deinit(struct thread *thread);

/* Does nothing while the process table withholds the definition. */
void thread_name_define(const struct thread *thread, struct sample_buffer *buffer);
/* Takes a name that the kernel has reported, for a thread that may be gone. */
void thread_name_assume(struct thread *thread, struct sample_buffer *buffer, const char *text);

/* Reads the name again, and defines the thread if it has changed. */
void thread_name_read(struct thread *thread, struct sample_buffer *buffer);
/* The same, if it is due. */
void thread_name_check(struct thread *thread, struct sample_buffer *buffer, int64_t now_nsec);
/* Has it checked as often as a new thread's, as after an exec. */
void thread_name_expect_change(struct thread *thread);
