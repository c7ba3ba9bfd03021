#include "runtime/hotspot/stacks.h"

#include "runtime/hotspot/machine.h"
#include "target/kernel.h"

void hotspot_stacks_deinit(struct hotspot_stacks *stacks)
{
	hotspot_sites_deinit(&stacks->sites);
	array_deinit(&stacks->frames);
}

void hotspot_stacks_begin(struct hotspot_stacks *stacks, const struct walk_input *input)
{
	/* The time of a thread that stands still is that of its tick, at which it may have run. */
	hotspot_sites_begin(&stacks->sites,
			    input->held || !input->time_nsec ? kernel_now() : input->time_nsec);
	stacks->tid = input->tid;
	stacks->is_held = input->held;
	stacks->frames.count = 0;
	stacks->has_outermost = false;
	stacks->call_wrapper = 0;
}

static const struct hotspot_vm *vm_of(const struct hotspot_stacks *stacks)
{
	return stacks->sites.blobs.vm;
}

/*
 * An anchor has the newest Java frame under native code. A thread has one, and saves it on the
 * stack when that code calls Java again.
 */
bool hotspot_stacks_resume(struct hotspot_stacks *stacks, struct walker *walker,
			   struct registers *frame)
{
	const struct hotspot_vm *vm = vm_of(stacks);
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t sp = 0, pc = 0, fp = 0;
	if (stacks->call_wrapper) {
		uint64_t anchor = stacks->call_wrapper + layout->anchor.in_call_wrapper.offset;
		if (!stack_read(&walker->stack, anchor + layout->anchor.sp.offset, &sp) ||
		    !stack_read(&walker->stack, anchor + layout->anchor.pc.offset, &pc) ||
		    !stack_read(&walker->stack, anchor + layout->anchor.fp.offset, &fp))
			return false;
	} else if (stacks->is_held && stacks->frames.count == 0) {
		uint64_t thread = hotspot_threads_find(stacks->threads, stacks->tid);
		uint64_t anchor = thread + layout->thread.anchor.offset;
		sp = hotspot_read(vm, anchor, layout->anchor.sp);
		pc = hotspot_read(vm, anchor, layout->anchor.pc);
		fp = hotspot_read(vm, anchor, layout->anchor.fp);
	}
	if (!sp || (!pc && !stack_read(&walker->stack, sp - sizeof pc, &pc)))
		return false;
	registers_set(frame, REGISTER_SP, sp);
	registers_set(frame, REGISTER_PC, pc);
	if (fp)
		registers_set(frame, REGISTER_FP, fp);
	return true;
}

static void note_call_from_native(struct hotspot_stacks *stacks, struct walker *walker, uint64_t fp)
{
	const struct hotspot_layout *layout = &vm_of(stacks)->layout;
	uint64_t wrapper, older_sp;
	stacks->call_wrapper = 0;
	if (!stack_read(&walker->stack, fp + HOTSPOT_CALL_WRAPPER_SLOT, &wrapper) ||
	    wrapper <= fp ||
	    !stack_read(&walker->stack,
			wrapper + layout->anchor.in_call_wrapper.offset + layout->anchor.sp.offset,
			&older_sp))
		return;
	stacks->call_wrapper = wrapper;
	stacks->has_outermost = older_sp == 0;
}

enum step hotspot_stacks_step(struct hotspot_stacks *stacks, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller)
{
	if (!hotspot_heap_of(&stacks->sites.blobs, frame->registers.values[REGISTER_PC]))
		return STEP_DECLINED;
	struct hotspot_step step = {&stacks->sites, walker, *frame, .caller = caller};
	enum step result = hotspot_find_caller(&step);
	/* A waiting thread shows no frame pointer, and its native code may not have saved it. */
	struct registers anchor = {0};
	if (result == STEP_NEEDS_REGISTERS && hotspot_stacks_resume(stacks, walker, &anchor) &&
	    registers_has(&anchor, REGISTER_FP)) {
		registers_set(&step.cursor.registers, REGISTER_FP, anchor.values[REGISTER_FP]);
		result = hotspot_find_caller(&step);
	}
	if (walker->is_trial)
		return result;
	/* A guess in native code may have led here. */
	if (step.frame.kind == FRAME_UNKNOWN && frame->found_by_guess) {
		caller->known = 0;
		result = hotspot_stacks_resume(stacks, walker, caller) ? STEP_DONE : result;
	}

	array_push(&stacks->frames, step.frame);
	stacks->has_outermost = false;
	stacks->call_wrapper = 0;
	if (step.frame.kind == FRAME_OF_CALL_STUB && result == STEP_DONE)
		note_call_from_native(stacks, walker, step.cursor.registers.values[REGISTER_FP]);
	return result;
}

static void count(const struct hotspot_stacks *stacks, enum stat_kind kind)
{
	diagnostics_count(vm_of(stacks)->runtime->diagnostics, kind, 1);
}

static void add_marker(const struct hotspot_stacks *stacks, struct frame_list *frames,
		       const char *name, uint64_t sp)
{
	array_push(&frames->frames, stack_frame_marker(name, sp));
	count(stacks, STAT_RUNTIME_FRAMES_LOST);
}

static bool may_be_newer(struct hotspot_stacks *stacks, int64_t read_nsec)
{
	return hotspot_methods_may_be_newer(&stacks->sites.methods, read_nsec);
}

/* Compiled code outlasts its unloaded class, so even old code can lead to a newer method. */
static void add_line(struct hotspot_stacks *stacks, struct frame_list *frames,
		     struct hotspot_line *line, uint64_t sp)
{
	if (!line || may_be_newer(stacks, line->method->read_nsec)) {
		add_marker(stacks, frames, "[unknown frame]", sp);
		return;
	}
	const struct hotspot_method *method = line->method;
	if (method->is_hidden)
		return;
	if (line == &method->no_line && method->has_lines)
		count(stacks, STAT_RUNTIME_LINES_LOST);
	struct stack_frame *frame = array_append(&frames->frames);
	*frame = stack_frame_at_line(vm_of(stacks)->runtime->ops->language, method->name,
				     method->path, line->number);
	frame->memo = &line->memo;
	frame->anchor = sp;
}

static struct hotspot_line *interpreted_line(struct hotspot_stacks *stacks,
					     const struct hotspot_frame *frame)
{
	struct hotspot_method *method = hotspot_methods_find(&stacks->sites.methods, frame->method);
	if (!method)
		return NULL;
	uint64_t index = frame->live_bytecode - method->bytecode;
	if (index >= method->bytecode_size)
		index = frame->saved_bytecode - method->bytecode;
	return hotspot_method_line(method, index);
}

static void add_frame(struct hotspot_stacks *stacks, struct frame_list *frames,
		      const struct hotspot_frame *frame)
{
	if (frame->kind == FRAME_COMPILED && may_be_newer(stacks, frame->site->blob->read_nsec)) {
		add_line(stacks, frames, NULL, frame->sp);
	} else if (frame->kind == FRAME_COMPILED) {
		const hotspot_line_list *lines = hotspot_site_lines(&stacks->sites, frame->site);
		array_for_each (line, lines)
			add_line(stacks, frames, *line, frame->sp);
	} else if (frame->kind == FRAME_INTERPRETED) {
		add_line(stacks, frames, interpreted_line(stacks, frame), frame->sp);
	} else if (frame->kind == FRAME_OF_BARRIER) {
		add_marker(stacks, frames, "[frames in the heap]", frame->sp);
	}
}

/* A thread that sleeps, parks or waits for a monitor would do so without the collection too. */
static bool waits_for_collection(struct hotspot_stacks *stacks, const struct stack_frame *leaf)
{
	const struct hotspot_vm *vm = vm_of(stacks);
	const struct hotspot_layout *layout = &vm->layout;
	if (!stacks->is_held || leaf->line == 0 ||
	    !hotspot_read(vm, vm->heap, layout->heap.is_collecting))
		return false;
	uint64_t thread = hotspot_threads_find(stacks->threads, stacks->tid);
	return thread &&
	       hotspot_read(vm, thread, layout->thread.state) == layout->constant.blocked.offset &&
	       !hotspot_read(vm, thread, layout->thread.pending_monitor) &&
	       !hotspot_read(vm, thread, layout->thread.waiting_monitor);
}

static void add_leaf(struct frame_list *frames, const char *marker)
{
	array_reserve(&frames->frames, frames->frames.count + 1);
	struct stack_frame *items = frames->frames.items;
	memmove(items + 1, items, frames->frames.count++ * sizeof *items);
	items[0] = stack_frame_marker(marker, items[1].anchor);
}

enum naming_result hotspot_stacks_name(struct hotspot_stacks *stacks, const struct walk *walk,
				       struct frame_list *frames)
{
	if (!hotspot_sites_confirm(&stacks->sites))
		return NAMING_STALE;
	array_for_each (frame, &stacks->frames)
		add_frame(stacks, frames, frame);
	const struct native_frame *last = &walk->frames.items[walk->frames.count - 1];
	if (stacks->frames.count > 0 && last->is_managed && walk->end == WALK_LOST)
		add_marker(stacks, frames, "[unknown frame]", last->sp);
	if (frames->frames.count == 0)
		return NAMING_NO_FRAMES;
	if (waits_for_collection(stacks, frames->frames.items))
		add_leaf(frames, "<GC>");
	frames->truncated = !stacks->has_outermost && walk->end != WALK_ROOT;
	return NAMING_DONE;
}
