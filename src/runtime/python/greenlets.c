/* Greenlets are on no list of their own, so only a search of the heap finds them. */
#include "runtime/python/greenlets.h"

#include "base/alloc.h"
#include "runtime/python/dict.h"
#include "runtime/python/gc_objects.h"

enum {
	WORD = sizeof(uint64_t),
	/* From greenlet 2, an object has only its weak references, its dict and this pointer. */
	IMPLEMENTATION_AT = 16,
	/* The place of the top frame depends on both versions. It is the only frame this early. */
	SEARCHED_WORDS = 18,
	INLINE_WORDS = 8,
	/* Counted back from the top frame, in words. */
	STACK_START_BEFORE = 6,
	STACK_COPY_BEFORE = 4,
	STACK_SAVED_BEFORE = 3,
	DEPTH_LIMIT = 1 << 14,
	READ_LIMIT = 5,
};

/* The target's memory, with the part of a greenlet's C stack that has been moved to the heap. */
struct saved_stack {
	struct memory memory;
	const struct memory *target;
	uint64_t start, copy, size;
};

struct greenlets_process {
	struct inspector inspector;
	struct task_listing listing;
	bool is_inline; /* greenlet 1 has its fields in the object itself */
	struct python_key name_key;
	char *name;
	struct frame_chain chain;
	prefetch_list prefetch;
};

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	struct greenlets_process *process = xcalloc(1, sizeof *process);
	enum attach_result result = inspector_init(&process->inspector, runtime, probed);
	if (result != ATTACH_DONE) {
		free(process);
		return result;
	}
	process->listing.version = 1;
	process->name_key.text = "name";
	runtime->state = process;
	return ATTACH_DONE;
}

static void detach(struct runtime *runtime)
{
	struct greenlets_process *process = runtime->state;
	array_deinit(&process->listing.tasks);
	array_deinit(&process->chain.links);
	array_deinit(&process->prefetch);
	free(process->name);
	inspector_deinit(&process->inspector);
	free(process);
}

static void find_greenlets(struct greenlets_process *process)
{
	struct inspector *inspector = &process->inspector;
	const struct runtime *runtime = inspector->runtime;
	inspector_go_live(inspector);
	uint64_t interpreter = inspector_interpreter(inspector);
	uint64_t module = inspector_find_module(
		inspector, interpreter, &(struct import_search){.name = "greenlet._greenlet"});
	if (!module)
		return;
	if (inspector->detected.free_threaded) {
		diagnostics_notice(runtime->diagnostics, "greenlets_unsupported",
				   "process %d uses greenlet, but suspended greenlets cannot be "
				   "listed in a free-threaded Python",
				   runtime->pid);
		return;
	}
	uint64_t type = python_dict_get(inspector->target, module, "greenlet");
	process->is_inline =
		inspector_field(inspector, type, TYPE_SIZE_AT) >
		(uint64_t)inspector->detected.layout.at.object_size + IMPLEMENTATION_AT + WORD;
	if (!gc_objects_find(inspector, interpreter, KIND_GREENLET, &process->listing.tasks))
		diagnostics_notice(runtime->diagnostics, "greenlets_incomplete",
				   "the heap of process %d changed too much while it was searched, "
				   "so some greenlets may be missing; try again",
				   runtime->pid);
}

static const struct task_listing *list_tasks(struct runtime *runtime, enum task_search search)
{
	struct greenlets_process *process = runtime->state;
	size_t count = process->listing.tasks.count;
	process->listing.tasks.count = 0;
	if (search == TASKS_ALL)
		find_greenlets(process);
	process->listing.version += count > 0 || process->listing.tasks.count > 0;
	return &process->listing;
}

static size_t read_saved_stack(const struct memory *memory, const struct memory_range *ranges,
			       size_t count)
{
	const struct saved_stack *stack = CONTAINER_OF(memory, const struct saved_stack, memory);
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		uint64_t offset = range->address - stack->start;
		size_t saved = offset < stack->size ? MIN(range->size, stack->size - offset) : 0;
		struct memory_range parts[] = {
			{stack->copy + offset, range->buffer, saved},
			{range->address + saved, (char *)range->buffer + saved,
			 range->size - saved},
		};
		size_t size = stack->target->read(stack->target, parts, COUNT_OF(parts));
		total += size;
		if (size < range->size)
			break;
	}
	return total;
}

/* Gives 0 for a greenlet that is running, has ended or has not started. */
static uint64_t find_top_frame(struct greenlets_process *process, uint64_t greenlet,
			       struct saved_stack *stack)
{
	struct inspector *inspector = &process->inspector;
	const struct python_layout *layout = inspector->target.layout;
	if (inspector_kind(inspector, greenlet) != KIND_GREENLET)
		return 0;
	uint64_t fields = process->is_inline
				  ? greenlet + layout->at.object_size
				  : inspector_field(inspector, greenlet, IMPLEMENTATION_AT);
	uint64_t words[SEARCHED_WORDS];
	size_t count = memory_read_some(inspector->target.memory, fields, words,
					process->is_inline ? INLINE_WORDS * WORD : sizeof words) /
		       WORD;
	for (size_t i = STACK_START_BEFORE; i < count; i++) {
		if (inspector_kind(inspector, words[i]) != KIND_FRAME)
			continue;
		/* Only from 3.12 does the chain pass through the C stack. */
		if (layout->entry_owner) {
			stack->start = words[i - STACK_START_BEFORE];
			stack->copy = words[i - STACK_COPY_BEFORE];
			stack->size = words[i - STACK_SAVED_BEFORE];
		}
		return layout->frames_are_objects
			       ? words[i]
			       : inspector_field(inspector, words[i], FRAME_OBJECT_FRAME_AT);
	}
	return 0;
}

static enum task_result read_chain(struct greenlets_process *process, uint64_t greenlet)
{
	struct python_memory target = process->inspector.target;
	struct saved_stack stack = {{read_saved_stack}, .target = target.memory};
	struct frame_chain *chain = &process->chain;
	uint64_t frame = find_top_frame(process, greenlet, &stack);
	if (!frame)
		return TASK_ABSENT;
	target.memory = &stack.memory;
	chain->links.count = 0;
	for (size_t steps = 0; frame && steps < DEPTH_LIMIT; steps++) {
		struct chain_link link;
		if (!frame_chain_read_link(target, frame, &link))
			return TASK_TORN;
		frame = link.previous;
		if (link.code)
			array_push(&chain->links, link);
	}
	chain->truncated = frame != 0;
	return TASK_READ;
}

/* A chain counts once two snapshots in a row give it. */
static enum task_result read_task(struct runtime *runtime, uint64_t address, struct task *task)
{
	struct greenlets_process *process = runtime->state;
	struct inspector *inspector = &process->inspector;
	uint64_t previous = 0;
	process->prefetch.count = 0;
	for (int reads = 0; reads < READ_LIMIT; reads++) {
		inspector_snapshot(inspector, &process->prefetch);
		enum task_result result = read_chain(process, address);
		if (result == TASK_ABSENT)
			return result;
		uint64_t digest = result == TASK_READ ? chain_digest(&process->chain, true) : 0;
		task->frames.frames.count = 0;
		if (digest && digest == previous &&
		    inspector_append_frames(inspector, &process->chain, &task->frames) &&
		    !inspector->loaded_code) {
			free(process->name);
			process->name = inspector_text(
				inspector,
				python_attribute(inspector->target, address, &process->name_key));
			task->kind = "greenlet";
			task->name = process->name;
			task->state = TASK_WAITING;
			return TASK_READ;
		}
		previous = digest;
	}
	return TASK_TORN;
}

const struct runtime_ops greenlets_ops = {
	.probe = python_probe,
	.attach = attach,
	.has_started = inspector_has_started,
	.detach = detach,
	.list_tasks = list_tasks,
	.read_task = read_task,
};
