#include "record/process/title.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/process_stat.h"
#include "target/procfs.h"

#include <string.h>

enum { MOST_COMMAND_BYTES = 64 * 1024 };

#define LONGEST_GAP_NSEC NSEC_PER_SEC

static bool same_words(const word_list *a, const word_list *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

/* The leader may have exited. */
static pid_t live_tid(const struct process *process)
{
	const struct thread *thread = process_any_thread(process);
	return thread ? thread->files.tid : process->pid;
}

/* Returns whether it has changed. */
static bool read_command(struct process *process, const char *otherwise)
{
	size_t size = 0;
	AUTO_FREE char *words = procfs_read(&size, "%d/cmdline", live_tid(process));
	size = MIN(size, MOST_COMMAND_BYTES);
	/* A program that sets its own title pads it with NULs. */
	while (size > 0 && words[size - 1] == '\0')
		size--;
	AUTO(word_list_deinit) word_list command = {0};
	for (size_t at = 0; at < size; at += strlen(words + at) + 1)
		word_list_add(&command, words + at);
	if (command.count == 0 && otherwise)
		word_list_add(&command, otherwise);
	if (command.count == 0 || same_words(&command, &process->program.command))
		return false;
	SWAP(process->program.command, command);
	return true;
}

/* Returns whether the one that is shown has changed. */
static bool read_cgroups(struct process *process)
{
	pid_t tid = live_tid(process);
	AUTO(process_cgroups_deinit) struct process_cgroups cgroups = process_cgroups_read(tid);
	const char *old = process->title.cgroups.shown;
	bool is_same = cgroups.shown && old && strcmp(cgroups.shown, old) == 0;
	/* In version 1, a thread that is exiting shows at the root (proc_cgroup_show). */
	struct process_stat stat;
	if (!cgroups.shown ||
	    (old && !is_same && (!process_stat_read(tid, &stat) || stat.is_exiting)))
		return false;
	SWAP(process->title.cgroups, cgroups);
	return !is_same;
}

void title_define(const struct process *process, struct sample_buffer *buffer)
{
	if (process->is_defined)
		sample_buffer_define_process(
			buffer, &(struct run_process){process->pid, process->parent_pid,
						      process->program.command,
						      process->title.cgroups.shown,
						      process->title.start_unix_usec});
}

void title_read_start(struct process *process, struct sample_buffer *buffer)
{
	struct process_stat stat;
	if (!process_stat_read(process->pid, &stat))
		return;
	process->title.start_unix_usec = buffer->run_start_unix_usec +
					 (stat.start_nsec - buffer->run_start_nsec) / NSEC_PER_USEC;
	title_define(process, buffer);
}

static void expect_change(struct process *process)
{
	process->title.age_from_nsec = kernel_now();
	process->title.due_nsec = 0;
}

void title_init(struct process *process, struct sample_buffer *buffer, bool is_old)
{
	expect_change(process);
	if (is_old)
		process->title.age_from_nsec -= LONGEST_GAP_NSEC;
	read_command(process, NULL);
	read_cgroups(process);
	title_define(process, buffer);
}

void title_inherit(struct process *process, const struct process *parent, const char *name,
		   struct sample_buffer *buffer)
{
	const struct process_cgroups *cgroups = &parent->title.cgroups;
	expect_change(process);
	word_list_add_all(&process->program.command, &parent->program.command);
	const struct thread *forker = process_any_thread(parent);
	if (name)
		read_command(process,
			     *name && forker && strcmp(name, forker->name.text) != 0 ? name : NULL);
	process->title.cgroups.shown = cgroups->shown ? xstrdup(cgroups->shown) : NULL;
	title_define(process, buffer);
}

void title_deinit(struct process *process)
{
	word_list_deinit(&process->program.command);
	process_cgroups_deinit(&process->title.cgroups);
}

void title_read_command(struct process *process, struct sample_buffer *buffer)
{
	if (read_command(process, NULL))
		title_define(process, buffer);
}

/* Most titles are set just after the start, so the gap between checks grows with age. */
void title_check(struct process *process, struct sample_buffer *buffer, int64_t now_nsec)
{
	struct process_title *title = &process->title;
	if (now_nsec < title->due_nsec)
		return;
	title->due_nsec = now_nsec + MIN(now_nsec - title->age_from_nsec, LONGEST_GAP_NSEC);
	bool has_new_command = read_command(process, NULL);
	if (read_cgroups(process) || has_new_command)
		title_define(process, buffer);
}

void title_note_exec(struct process *process, const char *name, struct sample_buffer *buffer)
{
	expect_change(process);
	if (read_command(process, name))
		title_define(process, buffer);
}
