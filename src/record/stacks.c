#include "record/stacks.h"

#include "record/program.h"
#include "target/arch.h"

#include <string.h>

enum {
	FIRST_COPY_BYTES = 32 * 1024,
	GROWTH_BYTES = 128 * 1024, /* how much deeper than ever before a known stack may be */
	MOST_COPY_BYTES = 16 * 1024 * 1024,
	HELD_WALKS = 2,
};

/* On the stack that earlier walks mapped out, exactly its live part; elsewhere, a guess. */
static size_t bytes_to_copy(const struct thread *thread, uint64_t start)
{
	uint64_t live = thread->stack_top - start;
	bool known = thread->stack_top > start && live <= thread->stack_extent + GROWTH_BYTES;
	return known ? MIN(live, MOST_COPY_BYTES) : FIRST_COPY_BYTES;
}

static void learn_stack(struct thread *thread, const struct walk *walk, uint64_t sp)
{
	if (walk->stack_end <= sp || walk->stack_end - sp > MOST_COPY_BYTES)
		return;
	/* A walk that got lost says only that the stack reaches at least so far. */
	bool same_stack = bytes_to_copy(thread, sp) == thread->stack_top - sp;
	if (walk->end != WALK_ROOT && same_stack && walk->stack_end <= thread->stack_top)
		return;
	if (walk->stack_end != thread->stack_top)
		thread->stack_extent = 0;
	thread->stack_top = walk->stack_end;
	thread->stack_extent = MAX(thread->stack_extent, walk->stack_end - sp);
}

static void walk_natively(struct sampler *sampler, struct thread *thread, struct walk_input input)
{
	struct process_memory process = process_memory_of(thread->task.tid);
	input.tid = thread->task.tid;
	input.memory = &process.memory;
	unwind(thread->process->space, &input, &sampler->walk);
	if (sampler->walk.end != WALK_NEEDS_STACK)
		learn_stack(thread, &sampler->walk, input.registers.values[REGISTER_SP]);
}

static void walk_reading(struct sampler *sampler, struct thread *thread, struct reading *reading,
			 bool held)
{
	struct walk_input input = {
		.registers = reading->registers,
		.copies = &reading->copy,
		.copy_count = 1,
		.held = held,
	};
	walk_natively(sampler, thread, input);
	reading->walked = true;
}

static struct runtime_copy capture_python(const struct sampler *sampler, struct thread *thread,
					  bool held)
{
	if (sampler->settings->frames == FRAMES_NATIVE)
		return (struct runtime_copy){0};
	return runtime_set_copy(thread->process->python, thread->task.tid, held);
}

static bool needs_walk(const struct sampler *sampler, struct runtime_copy python)
{
	return python.result == COPY_NO_FRAMES ||
	       (python.result == COPY_TAKEN && sampler->settings->frames == FRAMES_MIXED);
}

static site_id site_of(struct journal *journal, const struct stack_frame *frame)
{
	if (frame->native)
		return journal_mixed_site(journal, frame->native);
	if (frame->memo && *frame->memo >> 32 == journal_epoch(journal))
		return (site_id)*frame->memo;
	struct named_site site = {frame->function,
				  frame->path,
				  strcmp(frame->language, "marker") ? LANGUAGE_PYTHON
								    : LANGUAGE_MARKER,
				  frame->line,
				  frame->end_line,
				  frame->column,
				  frame->end_column};
	site_id id = journal_named_site(journal, &site);
	if (frame->memo)
		*frame->memo = journal_epoch(journal) << 32 | id;
	return id;
}

static trace_id runtime_trace(struct sampler *sampler, const struct runtime_copy *copy,
			      const struct walk *walk)
{
	AUTO_ARRAY ARRAY(site_id) sites = {0};
	struct frame_list list = {0};
	trace_id trace = 0;
	if (runtime_decode(copy, walk, &list)) {
		array_for_each (frame, &list.frames)
			array_push(&sites, site_of(sampler->journal, frame));
		trace = journal_trace(sampler->journal, sites.items, sites.count, list.truncated);
	}
	array_deinit(&list.frames);
	return trace;
}

static trace_id compose(struct sampler *sampler, struct runtime_copy python)
{
	const struct walk *walk = needs_walk(sampler, python) ? &sampler->walk : NULL;
	if (walk) {
		journal_add_stat(sampler->journal, STAT_WALKS_LIBUNWIND, walk->used_libunwind);
		journal_add_stat(sampler->journal, STAT_WALKS_FRAME_POINTER,
				 walk->used_frame_pointer);
		journal_add_stat(sampler->journal, STAT_WALKS_RECOVERED, walk->recovered_register);
	}
	if (python.result == COPY_TAKEN)
		return runtime_trace(sampler, &python, walk);
	return walk ? journal_native_trace(sampler->journal, walk) : 0;
}

void stacks_copy(struct sampler *sampler, struct thread *thread, const struct registers *registers,
		 struct reading *reading)
{
	*reading = (struct reading){*registers, .python = capture_python(sampler, thread, true)};
	if (!needs_walk(sampler, reading->python))
		return;

	/* An epilogue's rules may still point at what it has popped. */
	struct process_memory process = process_memory_of(thread->task.tid);
	uint64_t start = registers->values[REGISTER_SP] - arch_red_zone;
	size_t size = bytes_to_copy(thread, start);
	array_reserve(&sampler->stack_bytes, size);
	void *bytes = sampler->stack_bytes.items;
	reading->copy = (struct stack_copy){start, bytes,
					    memory_read_some(&process.memory, start, bytes, size)};
	if (thread->held_walks > 0) {
		thread->held_walks--;
		walk_reading(sampler, thread, reading, true);
	}
}

trace_id stacks_resolve(struct sampler *sampler, struct thread *thread, struct reading *reading)
{
	if (!program_confirm(sampler, thread))
		return 0;
	if (needs_walk(sampler, reading->python) && !reading->walked) {
		walk_reading(sampler, thread, reading, false);
		if (sampler->walk.end == WALK_NEEDS_STACK) {
			thread->held_walks = HELD_WALKS;
			return 0;
		}
	}
	return compose(sampler, reading->python);
}

static void drop_leaf_image(struct walk *walk)
{
	struct native_frame *frames = walk->frames.items;
	size_t dropped = 0;
	while (dropped + 1 < walk->frames.count && frames[dropped].image == frames[0].image)
		dropped++;
	walk->frames.count -= dropped;
	memmove(frames, frames + dropped, walk->frames.count * sizeof *frames);
}

trace_id stacks_from_input(struct sampler *sampler, struct thread *thread, struct walk_input input,
			   bool skip_leaf_image)
{
	if (input.held)
		program_confirm(sampler, thread);
	if (!program_prepare(sampler, thread))
		return 0;
	struct runtime_copy python =
		input.held ? capture_python(sampler, thread, true) : (struct runtime_copy){0};
	if (needs_walk(sampler, python)) {
		walk_natively(sampler, thread, input);
		if (skip_leaf_image)
			drop_leaf_image(&sampler->walk);
	}
	return compose(sampler, python);
}

bool stacks_read_python(struct sampler *sampler, struct thread *thread, trace_id *trace)
{
	struct runtime_copy python = capture_python(sampler, thread, false);
	if (python.result == COPY_NO_FRAMES)
		return false;
	if (sampler->settings->frames == FRAMES_MIXED)
		diagnostics_notice(journal_diagnostics(sampler->journal), "frames_not_mixed",
				   "without a stop, native and Python frames cannot be read at one "
				   "instant, so running threads show Python frames only");
	*trace = python.result == COPY_TAKEN ? runtime_trace(sampler, &python, NULL) : 0;
	/* What an exec leaves behind never reads as a whole stack. */
	if (!*trace)
		program_confirm(sampler, thread);
	return true;
}
