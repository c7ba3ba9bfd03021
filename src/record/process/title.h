/* Keeps up with what a process is listed as: its command or its own title, and its cgroup. */
#pragma once

#include "record/process/process.h"
#include "record/writer/buffer.h"

/* Each of these two also defines the process. One that `is_old` is unlikely to change soon. */
void title_init(struct process *process, struct sample_buffer *buffer, bool is_old);
/* With a `name`, its own command is read. If it is gone, a name of its own stands in. */
void title_inherit(struct process *process, const struct process *parent, const char *name,
		   struct sample_buffer *buffer);
void title_deinit(struct process *process);

/* Does nothing while the process table withholds the definition. */
void title_define(const struct process *process, struct sample_buffer *buffer);

/* For a dump, which shows no line of a file that is newer. It defines the process again. */
void title_read_start(struct process *process, struct sample_buffer *buffer);
/* Defines the process if that has changed. */
void title_read_command(struct process *process, struct sample_buffer *buffer);
/* The same for the cgroup too, if it is due. */
void title_check(struct process *process, struct sample_buffer *buffer, int64_t now_nsec);
/* After an exec. `name` stands in if the process is gone, and may be NULL. */
void title_note_exec(struct process *process, const char *name, struct sample_buffer *buffer);
