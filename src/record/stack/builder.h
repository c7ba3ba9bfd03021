/* The one way from a capture to a raw stack, be it native, a runtime's or mixed. */
#pragma once

#include "record/process/table.h"
#include "record/stack/capture.h"
#include "record/stack/frame_kind.h"
#include "target/kernel_stacks.h"

struct stack_builder {
	struct sample_buffer *buffer;
	enum frame_kind frame_kind;
	struct thread_part part;
	struct thread_part latest_part;
	const struct kernel_symbols *kernel_symbols; /* NULL unless kernel frames are shown */

	/* Reused memory. Only one capture is in use at a time. */
	ARRAY(char) stack_bytes;
	struct walk walk;
	struct frame_list runtime_frames;
	raw_frame_list raw_frames;
};

struct built_stack {
	const struct raw_stack *stack; /* NULL if the capture was torn, or has to be retaken */
	enum walk_end walk_end;	       /* WALK_ROOT if there was no native walk */
	uint64_t stack_bytes;	       /* what the walk read, from the stack pointer up */
	bool outgrew_sample;	       /* so there is no stack, but a larger sample may give one */
	bool lacks_runtime_frames; /* it had some when the kernel sampled it; a marker says so */
};

void stack_builder_init(struct stack_builder *builder, struct process_table *table,
			enum frame_kind frame_kind, const struct kernel_symbols *kernel_symbols);
void stack_builder_deinit(struct stack_builder *builder);

/* It borrows the sample. */
struct capture capture_of_sample(struct thread *thread, const struct perf_sample *sample);
/* For time in the kernel whose user stack is not known. `sample` may be NULL. */
const struct raw_stack *stack_build_kernel_alone(struct stack_builder *builder,
						 const struct perf_sample *sample);

/* All that follows needs program_prepare to have succeeded for the thread. */

/* Does the least that needs the thread to stand still, as it must during this call. */
struct capture capture_thread(struct stack_builder *builder, struct thread *thread,
			      const struct registers *registers, int64_t time_nsec);
/*
 * The same for a thread that has run on for a moment since the sample, which it borrows. Live
 * memory gives only the stack that no sample can hold.
 */
struct capture capture_thread_at_sample(struct stack_builder *builder, struct thread *thread,
					const struct perf_sample *sample, int64_t time_nsec);
bool capture_needs_walk(const struct stack_builder *builder, const struct capture *capture);
/* Copies only a runtime's frames, which can be done while the thread runs. */
struct runtime_copy capture_runtime(const struct stack_builder *builder,
				    const struct thread *thread, bool is_held);
/* Adds them to a capture that has registers. The thread must stand still. */
void capture_add_runtime(const struct stack_builder *builder, struct capture *capture);
/* A capture of nothing else. With COPY_NO_FRAMES, no stack can be built from it. */
struct capture capture_runtime_alone(const struct stack_builder *builder, struct thread *thread,
				     int64_t time_nsec, bool is_held);

/* The capture is read with the process's latest mappings, so an exec since makes it void. */
struct built_stack stack_build(struct stack_builder *builder, const struct capture *capture);

/* The same, but it does not become the thread's latest. */
struct built_stack stack_build_aside(struct stack_builder *builder, const struct capture *capture);

struct latest_stack {
	const struct raw_stack *stack; /* or NULL */
	int64_t time_nsec;	       /* of its capture */
};

/* The one that was last built for the thread, however it was taken. */
struct latest_stack stack_builder_latest(const struct stack_builder *builder,
					 const struct thread *thread);
/* Before a thread is removed. */
void stack_builder_forget(struct stack_builder *builder, const struct thread *thread);

/* The most stack that a walk of the thread has needed. */
uint64_t stack_builder_deepest(const struct stack_builder *builder, const struct thread *thread);
