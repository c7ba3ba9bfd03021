/* Keeps up with each thread's name: the one that its runtime has for it, or else the kernel's. */
#pragma once

#include "record/process/process.h"
#include "record/writer/buffer.h"

/* Reads the first name and defines the thread. One that `is_old` is unlikely to be renamed. */
void thread_name_init(struct thread *thread, struct sample_buffer *buffer, bool is_old);
void thread_name_deinit(struct thread *thread);

/* Reads the name again, and defines the thread if it has changed. */
void thread_name_read(struct thread *thread, struct sample_buffer *buffer);
/* The same, if it is due. */
void thread_name_check(struct thread *thread, struct sample_buffer *buffer, int64_t now_nsec);
/* Has it checked as often as a new thread's, as after an exec. */
void thread_name_expect_change(struct thread *thread);
