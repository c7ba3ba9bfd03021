/* Keeps up with which program a process runs: its mappings and its runtimes. */
#pragma once

#include "record/process/process.h"
#include "record/writer/buffer.h"

/* What the programs of a recording share. */
struct program_context {
	struct sample_buffer *buffer;
	struct image_pool *images;
	bool finds_runtimes;
	bool hides_runtimes;	   /* they serve only for tasks and locks */
	const char *only_language; /* or NULL */
	bool mixes_frames;
	bool reads_locals;
};

/* Before a thread is read. Returns false in the middle of an exec, or if it is unreadable. */
bool program_prepare(const struct program_context *context, struct thread *thread);
/* After it was read. Returns false if an exec came between, so that what was read is void. */
bool program_confirm(const struct program_context *context, struct thread *thread);
/* Now and then: reads the mappings again, or tries again to read an unreadable program. */
void program_refresh(const struct program_context *context, struct thread *thread);

/* For a process that is known to have just loaded or unloaded code. */
void program_read_mappings(struct process *process);
/* Whether a runtime is mapped, even if it has yet to start. */
bool program_has_runtime(struct thread *thread);
/* For messages: the last part of the program's path, or the title that it has set. */
const char *program_name(const struct process *process);

void program_deinit(struct program *program);
