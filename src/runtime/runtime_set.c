#include "runtime/runtime_set.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/anchors.h"
#include "runtime/merge.h"
#include "runtime/table.h"
#include "target/pid_namespace.h"
#include "unwind/managed.h"

#include <string.h>

struct attached_runtime {
	struct runtime runtime;		       /* it holds its image */
	const struct dispatch_table *dispatch; /* NULL until it is needed */
	struct frame_list unmerged;
};

/* One row of the table in one process. Of several copies, the first to start is read. */
struct language_slot {
	const struct runtime_ops *ops;
	bool is_shown; /* threads get its frames and names */
	bool scanned;
	uint64_t generation;			     /* of the address space, when it was scanned */
	ARRAY(struct attached_runtime *) candidates; /* mapped, but not started */
	struct attached_runtime *started;	     /* or NULL */
};

struct runtime_set {
	struct runtime_options options;
	struct process_memory memory;
	struct memory outliving; /* the same, for the walk of a thread that may have ended */
	struct tid_map tids;
	ARRAY(struct language_slot) slots;
	struct managed_code managed;
};

/* The runtime that a slot reads threads through, or NULL. */
static struct runtime *shown_runtime(const struct language_slot *slot)
{
	return slot->started && slot->is_shown ? &slot->started->runtime : NULL;
}

static void begin_walk(const struct managed_code *code, const struct walk_input *input)
{
	array_for_each (slot, &CONTAINER_OF(code, const struct runtime_set, managed)->slots)
		if (shown_runtime(slot) && slot->ops->begin_walk)
			slot->ops->begin_walk(shown_runtime(slot), input);
}

static enum step step_managed(const struct managed_code *code, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller)
{
	enum step step = STEP_DECLINED;
	array_for_each (slot, &CONTAINER_OF(code, const struct runtime_set, managed)->slots)
		if (step == STEP_DECLINED && slot->ops->step && shown_runtime(slot))
			step = slot->ops->step(shown_runtime(slot), walker, frame, caller);
	return step;
}

static bool resume_walk(const struct managed_code *code, struct walker *walker, uint64_t sp,
			struct registers *frame)
{
	array_for_each (slot, &CONTAINER_OF(code, const struct runtime_set, managed)->slots)
		if (shown_runtime(slot) && slot->ops->resume &&
		    slot->ops->resume(shown_runtime(slot), walker, sp, frame))
			return true;
	return false;
}

static size_t read_outliving(const struct memory *memory, const struct memory_range *ranges,
			     size_t count)
{
	struct runtime_set *set = CONTAINER_OF(memory, struct runtime_set, outliving);
	const struct memory *live = &set->memory.memory;
	errno = 0;
	size_t size = live->read(live, ranges, count);
	if (size > 0 || errno != ESRCH || set->memory.tid == set->options.pid)
		return size;
	set->memory.tid = set->options.pid;
	return live->read(live, ranges, count);
}

static bool shows(const struct runtime_options *options, const struct runtime_ops *ops)
{
	return !options->hides_threads &&
	       (!options->only_language ||
		(ops->language && strcmp(ops->language, options->only_language) == 0));
}

struct runtime_set *runtime_set_create_from(const struct runtime_ops *const table[],
					    struct runtime_options options)
{
	struct runtime_set *set = xcalloc(1, sizeof *set);
	*set = (struct runtime_set){
		.options = options,
		.memory = process_memory_of(options.pid),
		.outliving = {read_outliving},
		.tids = {.pid = options.pid},
		.managed = {begin_walk, step_managed, resume_walk},
	};
	for (; *table; table++)
		array_push(
			&set->slots,
			(struct language_slot){.ops = *table, .is_shown = shows(&options, *table)});
	return set;
}

struct runtime_set *runtime_set_create(struct runtime_options options)
{
	return runtime_set_create_from(runtime_table, options);
}

static void detach(struct attached_runtime *attached)
{
	if (!attached)
		return;
	attached->runtime.ops->detach(&attached->runtime);
	image_release(attached->runtime.image);
	array_deinit(&attached->unmerged.frames);
	free(attached);
}

static void drop_candidates(struct language_slot *slot)
{
	array_for_each (candidate, &slot->candidates)
		detach(*candidate);
	array_deinit(&slot->candidates);
}

void runtime_set_destroy(struct runtime_set *set)
{
	if (!set)
		return;
	array_for_each (slot, &set->slots) {
		drop_candidates(slot);
		detach(slot->started);
	}
	array_deinit(&set->slots);
	tid_map_deinit(&set->tids);
	free(set);
}

static void *probe_file(struct image *image, const void *key)
{
	const struct runtime_ops *ops = key;
	return !ops->symbol || image_shows_symbol(image, ops->symbol) ? ops->probe(image) : NULL;
}

static pid_t same_id(pid_t tid)
{
	return tid;
}

static void add_candidate(struct runtime_set *set, struct language_slot *slot,
			  const struct code_region *region)
{
	const void *probed = image_memo(region->image, slot->ops, probe_file, free);
	if (!probed)
		return;
	AUTO_FREE struct attached_runtime *attached = xcalloc(1, sizeof *attached);
	attached->runtime = (struct runtime){
		.ops = slot->ops,
		.pid = set->tids.pid,
		.image = region->image,
		.bias = region->bias,
		.memory = set->options.memory
				  ?: slot->ops->step ? &set->outliving
						     : &set->memory.memory,
		.diagnostics = set->options.diagnostics,
		.mixed = set->options.mixed,
		.reads_locals = set->options.reads_locals,
		.inner_id = set->options.memory ? same_id : pid_namespace_inner_id,
	};
	enum attach_result result = slot->ops->attach(&attached->runtime, probed);
	if (result == ATTACH_RETRY)
		slot->scanned = false;
	if (result != ATTACH_DONE)
		return;
	image_retain(region->image);
	array_push(&slot->candidates, TAKE(attached));
}

static void scan_regions(struct runtime_set *set, struct language_slot *slot,
			 const struct address_space *space)
{
	slot->scanned = true;
	slot->generation = address_space_generation(space);
	const struct code_region *regions;
	size_t count = address_space_regions(space, &regions);
	for (size_t i = 0; slot->started && i < count; i++)
		if (regions[i].image == slot->started->runtime.image &&
		    regions[i].bias == slot->started->runtime.bias)
			return;

	detach(TAKE(slot->started));
	drop_candidates(slot);
	for (size_t i = 0; i < count; i++)
		add_candidate(set, slot, &regions[i]);
}

static const struct dispatch_table *dispatch_of(struct attached_runtime *attached)
{
	if (!attached->dispatch)
		attached->dispatch =
			dispatch_table_of(attached->runtime.image, attached->runtime.ops);
	return attached->dispatch;
}

static void find_started(struct language_slot *slot)
{
	array_for_each (candidate, &slot->candidates) {
		struct runtime *runtime = &(*candidate)->runtime;
		if (slot->ops->has_started && !slot->ops->has_started(runtime))
			continue;
		slot->started = TAKE(*candidate);
		drop_candidates(slot);
		return;
	}
}

void runtime_set_update(struct runtime_set *set, const struct address_space *space, pid_t tid)
{
	set->memory.tid = tid;
	array_for_each (slot, &set->slots) {
		if (!slot->scanned || slot->generation != address_space_generation(space))
			scan_regions(set, slot, space);
		find_started(slot);
	}
}

static bool is_found(const struct language_slot *slot)
{
	return slot->is_shown && (slot->started || slot->candidates.count > 0);
}

bool runtime_set_found(const struct runtime_set *set)
{
	array_for_each (slot, &set->slots)
		if (slot->ops->copy && is_found(slot))
			return true;
	return false;
}

bool runtime_set_found_on_stack(const struct runtime_set *set)
{
	array_for_each (slot, &set->slots)
		if (slot->ops->name_walk && is_found(slot))
			return true;
	return false;
}

bool runtime_set_wants_registers(const struct runtime_set *set)
{
	array_for_each (slot, &set->slots)
		if (slot->ops->take_registers && shown_runtime(slot))
			return true;
	return false;
}

const struct managed_code *runtime_set_managed_code(struct runtime_set *set, pid_t tid)
{
	set->memory.tid = tid;
	array_for_each (slot, &set->slots)
		if (slot->ops->step && shown_runtime(slot))
			return &set->managed;
	return NULL;
}

static struct frame_list *emptied(struct frame_list *frames)
{
	*frames = (struct frame_list){.frames = frames->frames};
	frames->frames.count = 0;
	return frames;
}

enum naming_result runtime_set_name_walk(struct runtime_set *set, const struct walk *walk,
					 struct frame_list *frames)
{
	array_for_each (slot, &set->slots) {
		if (!slot->ops->name_walk || !shown_runtime(slot))
			continue;
		struct frame_list *named = set->options.mixed ? &slot->started->unmerged : frames;
		enum naming_result result =
			slot->ops->name_walk(shown_runtime(slot), walk, emptied(named));
		if (result == NAMING_DONE && set->options.mixed)
			merge_managed_frames(emptied(frames), named, walk);
		if (result != NAMING_NO_FRAMES)
			return result;
	}
	return NAMING_NO_FRAMES;
}

struct runtime_copy runtime_set_copy(struct runtime_set *set, pid_t tid, bool held)
{
	set->memory.tid = tid;
	array_for_each (slot, &set->slots) {
		if (!shown_runtime(slot) || !slot->ops->copy)
			continue;
		struct runtime *runtime = &slot->started->runtime;
		enum copy_result result = slot->ops->copy(runtime, tid, held);
		if (result != COPY_NO_FRAMES)
			return (struct runtime_copy){result, runtime};
	}
	return (struct runtime_copy){COPY_NO_FRAMES, NULL};
}

size_t runtime_take_registers(const struct runtime_copy *copy, const struct registers *registers,
			      const struct stack_copy *stack)
{
	if (copy->result != COPY_TAKEN || !copy->runtime->ops->take_registers)
		return 0;
	return copy->runtime->ops->take_registers(copy->runtime, registers, stack);
}

/* Merges the runtime's `unmerged` frames. */
static void merge(struct attached_runtime *attached, const struct walk *native,
		  struct frame_list *frames)
{
	if (attached->runtime.ops->marks_entries)
		anchor_by_entries(&attached->unmerged, native, dispatch_of(attached));
	merge_frames(frames, &attached->unmerged, native, dispatch_of(attached));
}

bool runtime_decode(const struct runtime_copy *copy, const struct walk *native,
		    struct frame_list *frames)
{
	if (copy->result != COPY_TAKEN)
		return false;
	struct runtime *runtime = copy->runtime;
	struct attached_runtime *attached = CONTAINER_OF(runtime, struct attached_runtime, runtime);
	if (!runtime->ops->decode(runtime, emptied(native ? &attached->unmerged : frames)))
		return false;
	if (native)
		merge(attached, native, frames);
	return true;
}

static bool has_language(const struct frame_list *frames, const char *language)
{
	array_for_each (frame, &frames->frames)
		if (strcmp(frame->language, language) == 0)
			return true;
	return false;
}

bool runtime_set_merge(struct runtime_set *set, const struct frame_list *interpreted,
		       const struct walk *native, struct frame_list *frames)
{
	array_for_each (slot, &set->slots) {
		if (!slot->started || !slot->ops->copy ||
		    !has_language(interpreted, slot->ops->language))
			continue;
		struct frame_list *unmerged = emptied(&slot->started->unmerged);
		unmerged->truncated = interpreted->truncated;
		array_for_each (frame, &interpreted->frames)
			array_push(&unmerged->frames, *frame);
		merge(slot->started, native, frames);
		return true;
	}
	return false;
}

bool runtime_set_is_evaluating(struct runtime_set *set, const struct walk *native)
{
	array_for_each (slot, &set->slots) {
		if (!shown_runtime(slot) || !slot->ops->is_evaluation_loop)
			continue;
		array_for_each (frame, &native->frames)
			if (frame->image == slot->started->runtime.image &&
			    dispatch_table_has_loop(dispatch_of(slot->started), frame->address))
				return true;
	}
	return false;
}

enum gil_state runtime_set_gil(struct runtime_set *set, pid_t *holder)
{
	*holder = 0;
	array_for_each (slot, &set->slots) {
		if (!slot->started || !slot->ops->gil)
			continue;
		pid_t inner_holder = 0;
		enum gil_state state = slot->ops->gil(&slot->started->runtime, &inner_holder);
		if (inner_holder)
			*holder = runtime_set_outer_id(set, inner_holder);
		if (state != GIL_UNKNOWN)
			return state;
	}
	return GIL_UNKNOWN;
}

char *runtime_set_thread_name(struct runtime_set *set, pid_t tid)
{
	array_for_each (slot, &set->slots) {
		if (!shown_runtime(slot) || !slot->ops->thread_name)
			continue;
		set->memory.tid = tid;
		char *name = slot->ops->thread_name(&slot->started->runtime, tid);
		if (name)
			return name;
	}
	return NULL;
}

pid_t runtime_set_outer_id(struct runtime_set *set, pid_t inner_tid)
{
	return set->options.memory ? inner_tid : tid_map_outer_id(&set->tids, inner_tid);
}

size_t runtime_set_size(const struct runtime_set *set)
{
	return set->slots.count;
}

struct runtime *runtime_set_at(const struct runtime_set *set, size_t place)
{
	struct attached_runtime *started = set->slots.items[place].started;
	return started ? &started->runtime : NULL;
}
