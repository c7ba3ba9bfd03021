#include "record/process/thread_name.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/kernel.h"

#include <string.h>

#define LONGEST_GAP_NSEC (NSEC_PER_SEC / 2)

void thread_name_define(const struct thread *thread, struct sample_buffer *buffer)
{
	if (thread->is_defined)
		sample_buffer_define_thread(buffer, thread_key(thread), thread->name.text);
}

static void set_name(struct thread *thread, struct sample_buffer *buffer, char *text)
{
	free(thread->name.text);
	thread->name.text = text;
	thread_name_define(thread, buffer);
}

void thread_name_assume(struct thread *thread, struct sample_buffer *buffer, const char *text)
{
	if (!thread->name.from_runtime && strcmp(text, thread->name.text) != 0)
		set_name(thread, buffer, xstrdup(text));
}

void thread_name_read(struct thread *thread, struct sample_buffer *buffer)
{
	if (thread->is_gone)
		return;
	struct thread_name *name = &thread->name;
	struct runtime_set *runtimes = thread->process->program.runtimes;
	AUTO_FREE char *text =
		runtimes ? runtime_set_thread_name(runtimes, thread->files.tid) : NULL;
	/* A runtime forgets a thread's name just before the thread ends. */
	if (!text && name->from_runtime && runtimes &&
	    (runtime_set_found(runtimes) || runtime_set_found_on_stack(runtimes)))
		return;
	name->from_runtime = text != NULL;
	if (!text)
		text = thread_files_read_name(&thread->files);
	if (text && (!name->text || strcmp(text, name->text) != 0))
		set_name(thread, buffer, TAKE(text));
}

void thread_name_init(struct thread *thread, struct sample_buffer *buffer, const char *text)
{
	thread_name_expect_change(thread);
	/* An old thread needs just one more check soon, once its runtime has been found. */
	if (thread->is_old)
		thread->name.age_from_nsec -= LONGEST_GAP_NSEC;
	if (!text)
		thread_name_read(thread, buffer);
	if (!thread->name.text)
		set_name(thread, buffer, xstrdup(text ?: ""));
}

void thread_name_deinit(struct thread *thread)
{
	free(thread->name.text);
}

/* Most threads are named just after they start, so the gap between checks grows with age. */
void thread_name_check(struct thread *thread, struct sample_buffer *buffer, int64_t now_nsec)
{
	struct thread_name *name = &thread->name;
	if (now_nsec < name->due_nsec)
		return;
	name->due_nsec = now_nsec + MIN(now_nsec - name->age_from_nsec, LONGEST_GAP_NSEC);
	thread_name_read(thread, buffer);
}

void thread_name_expect_change(struct thread *thread)
{
	thread->name.age_from_nsec = kernel_now();
	thread->name.due_nsec = 0;
}
