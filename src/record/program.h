/* Keeps up with which program a process runs, and with what that means for sampling it. */
#pragma once

#include "record/sampler.h"

/* Before a thread is read. Returns false if that cannot be done: mid-exec, or for a barrier. */
bool program_prepare(struct sampler *sampler, struct thread *thread);
/* After it was read. Returns false if an exec came between, so that what was read is void. */
bool program_confirm(struct sampler *sampler, struct thread *thread);
/* Now and then: reads the mappings again, or tries to get past a barrier. */
void program_refresh(struct sampler *sampler, struct thread *thread);

/* Stops do this process harm. Moves it to perf events where they are allowed, with a notice. */
void program_spare(struct sampler *sampler, struct process *process, const char *code,
		   const char *harm);

/* Writes the process's definition, if its command is new or `always`. */
void program_define(struct sampler *sampler, struct process *process, pid_t tid, bool always);
void program_deinit(struct process *process);
