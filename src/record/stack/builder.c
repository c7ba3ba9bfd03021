#include "record/stack/builder.h"

#include "record/stack/intern.h"
#include "target/arch.h"

#include <string.h>

enum {
	FIRST_COPY_BYTES = 32 * 1024,
	GROWTH_BYTES = 128 * 1024, /* how much deeper than ever before a known stack may be */
	MOST_COPY_BYTES = 16 * 1024 * 1024,
	HELD_WALKS = 2, /* after a copy that was too short */
	/* No copy has a second stack, so its samples would be the ones that are dropped. */
	HELD_WALKS_AFTER_A_SWITCH = 1000,
};

/* What earlier walks have shown of a thread's stack, so that a copy is no larger than need be. */
struct stack_extent {
	uint64_t execs;
	uint64_t top;
	uint64_t deepest_bytes;
	unsigned held_walks; /* how many more walks must happen while the thread stands still */
};

void stack_builder_init(struct stack_builder *builder, struct process_table *table,
			enum frame_kind frame_kind, const struct kernel_symbols *kernel_symbols)
{
	*builder = (struct stack_builder){
		.buffer = table->programs.buffer,
		.frame_kind = frame_kind,
		.kernel_symbols = kernel_symbols,
		.part = process_table_add_thread_part(table, sizeof(struct stack_extent)),
		.latest_part = process_table_add_thread_part(table, sizeof(struct latest_stack)),
	};
}

void stack_builder_deinit(struct stack_builder *builder)
{
	array_deinit(&builder->stack_bytes);
	array_deinit(&builder->walk.frames);
	array_deinit(&builder->runtime_frames.frames);
	array_deinit(&builder->raw_frames);
}

static struct stack_extent *extent_of(const struct stack_builder *builder,
				      const struct thread *thread)
{
	struct stack_extent *extent = thread_part(thread, builder->part);
	if (extent->execs != thread->process->program.execs) {
		extent->execs = thread->process->program.execs;
		extent->top = 0;
	}
	return extent;
}

uint64_t stack_builder_deepest(const struct stack_builder *builder, const struct thread *thread)
{
	return extent_of(builder, thread)->deepest_bytes;
}

/* On the stack that earlier walks have shown, exactly its live part; elsewhere, a guess. */
static size_t bytes_to_copy(const struct stack_extent *extent, uint64_t start)
{
	uint64_t live = extent->top - start;
	bool known = extent->top > start && live <= extent->deepest_bytes + GROWTH_BYTES;
	return known ? MIN(live, MOST_COPY_BYTES) : FIRST_COPY_BYTES;
}

static void learn_extent(struct stack_extent *extent, const struct walk *walk, uint64_t sp)
{
	if (walk->end == WALK_NEEDS_STACK || walk->stack_end <= sp ||
	    walk->stack_end - sp > MOST_COPY_BYTES)
		return;
	/* A walk that got lost shows only that the stack reaches at least so far. */
	bool same_stack = bytes_to_copy(extent, sp) == extent->top - sp;
	if (walk->end != WALK_ROOT && same_stack && walk->stack_end <= extent->top)
		return;
	if (walk->stack_end != extent->top)
		extent->deepest_bytes = 0;
	extent->top = walk->stack_end;
	extent->deepest_bytes = MAX(extent->deepest_bytes, walk->stack_end - sp);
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

static void unwind_capture(struct stack_builder *builder, const struct capture *capture,
			   bool is_held)
{
	const struct thread *thread = capture->thread;
	struct runtime_set *runtimes = thread->process->program.runtimes;
	struct process_memory process = process_memory_of(thread->files.tid);
	struct walk_input input = {
		.tid = thread->files.tid,
		.time_nsec = capture->time_nsec,
		.registers = capture->registers,
		.copies = capture->stack,
		.copy_count = COUNT_OF(capture->stack),
		.sampled_end = capture->sampled_end,
		.memory = &process.memory,
		.managed = runtimes ? runtime_set_managed_code(runtimes, thread->files.tid) : NULL,
		.held = is_held,
	};
	unwind(capture->space ?: thread->process->program.space, &input, &builder->walk);
}

static const struct walk *walk_stack(struct stack_builder *builder, const struct capture *capture,
				     bool is_held)
{
	unwind_capture(builder, capture, is_held);
	learn_extent(extent_of(builder, capture->thread), &builder->walk,
		     capture->registers.values[REGISTER_SP]);
	if (capture->omits_leaf_image)
		drop_leaf_image(&builder->walk);
	return &builder->walk;
}

bool capture_needs_walk(const struct stack_builder *builder, const struct capture *capture)
{
	enum copy_result copied = capture->runtime.result;
	return copied == COPY_NO_FRAMES || (copied == COPY_TAKEN && capture->registers.known &&
					    builder->frame_kind == FRAMES_MIXED);
}

struct runtime_copy capture_runtime(const struct stack_builder *builder,
				    const struct thread *thread, bool is_held)
{
	if (builder->frame_kind == FRAMES_NATIVE)
		return (struct runtime_copy){.result = COPY_NO_FRAMES};
	return runtime_set_copy(thread->process->program.runtimes, thread->files.tid, is_held);
}

void capture_add_runtime(const struct stack_builder *builder, struct capture *capture)
{
	capture->runtime = capture_runtime(builder, capture->thread, true);
	capture->leaf_walk_bytes =
		runtime_take_registers(&capture->runtime, &capture->registers, NULL);
}

struct capture capture_runtime_alone(const struct stack_builder *builder, struct thread *thread,
				     int64_t time_nsec, bool is_held)
{
	return (struct capture){.thread = thread,
				.time_nsec = time_nsec,
				.runtime = capture_runtime(builder, thread, is_held)};
}

static struct stack_copy copy_live_stack(struct stack_builder *builder, const struct thread *thread,
					 uint64_t start, size_t size)
{
	struct process_memory process = process_memory_of(thread->files.tid);
	array_reserve(&builder->stack_bytes, size);
	void *bytes = builder->stack_bytes.items;
	return (struct stack_copy){start, bytes,
				   memory_read_some(&process.memory, start, bytes, size)};
}

static void walk_if_copies_fall_short(struct stack_builder *builder, struct capture *capture)
{
	struct stack_extent *extent = extent_of(builder, capture->thread);
	if (extent->held_walks == 0)
		return;
	extent->held_walks--;
	capture->walk = walk_stack(builder, capture, true);
	if (capture->walk->switched_stacks)
		extent->held_walks = HELD_WALKS_AFTER_A_SWITCH;
}

struct capture capture_thread(struct stack_builder *builder, struct thread *thread,
			      const struct registers *registers, int64_t time_nsec)
{
	struct capture capture = {
		.thread = thread,
		.time_nsec = time_nsec,
		.registers = *registers,
		.can_be_retaken = true,
	};
	capture_add_runtime(builder, &capture);
	/* The red zone is copied too, as an epilogue's rules may point at what it has popped. */
	uint64_t start = registers->values[REGISTER_SP] - arch_red_zone;
	if (!capture_needs_walk(builder, &capture)) {
		if (capture.leaf_walk_bytes)
			capture.stack[0] =
				copy_live_stack(builder, thread, start, capture.leaf_walk_bytes);
		return capture;
	}
	capture.stack[0] = copy_live_stack(builder, thread, start,
					   bytes_to_copy(extent_of(builder, thread), start));
	walk_if_copies_fall_short(builder, &capture);
	/* A waiting thread loses nothing by a walk now, and its runtime may know its registers. */
	const struct runtime_set *runtimes = thread->process->program.runtimes;
	if (!capture.walk && !registers_has(registers, REGISTER_FP) && runtimes &&
	    runtime_set_found_on_stack(runtimes))
		capture.walk = walk_stack(builder, &capture, true);
	return capture;
}

struct capture capture_thread_at_sample(struct stack_builder *builder, struct thread *thread,
					const struct perf_sample *sample, int64_t time_nsec)
{
	struct capture capture = capture_of_sample(thread, sample);
	capture.time_nsec = time_nsec;
	capture_add_runtime(builder, &capture);
	capture.can_be_retaken = true;
	if (!capture_needs_walk(builder, &capture))
		return capture;

	uint64_t sp = sample->registers.values[REGISTER_SP];
	size_t sampled = perf_sample_stack_bytes(sample);
	size_t wanted = bytes_to_copy(extent_of(builder, thread), sp);
	capture.sampled_end = sp + sampled;
	if (wanted > sampled)
		capture.stack[2] = copy_live_stack(builder, thread, sp + sampled, wanted - sampled);
	walk_if_copies_fall_short(builder, &capture);
	return capture;
}

struct capture capture_of_sample(struct thread *thread, const struct perf_sample *sample)
{
	struct capture capture = {.thread = thread,
				  .time_nsec = sample->time_nsec,
				  .registers = sample->registers,
				  .kernel_sample = sample};
	for (size_t i = 0; i < COUNT_OF(sample->stack); i++) {
		const struct memory_range *part = &sample->stack[i];
		capture.stack[i] = (struct stack_copy){part->address, part->buffer, part->size};
	}
	return capture;
}

static void add_kernel_frame(struct stack_builder *builder, struct kernel_function function)
{
	struct source_span nowhere = {.column = NO_COLUMN, .end_column = NO_COLUMN};
	array_push(&builder->raw_frames,
		   stack_table_named_frame(
			   &builder->buffer->stacks, "kernel",
			   (struct frame_text){.function = function.name, .path = function.module},
			   nowhere));
}

/* Starts the list of frames. A caller's address is that after its call, which may not return. */
static void begin_with_kernel_frames(struct stack_builder *builder,
				     const struct perf_sample *sample, char *text)
{
	builder->raw_frames.count = 0;
	for (size_t i = 0; sample && i < sample->kernel_depth; i++)
		add_kernel_frame(builder, kernel_symbols_find(builder->kernel_symbols,
							      sample->kernel[i] - (i > 0)));
	for (struct kernel_function function; kernel_stack_next(&text, &function);)
		add_kernel_frame(builder, function);
}

const struct raw_stack *stack_build_kernel_alone(struct stack_builder *builder,
						 const struct perf_sample *sample)
{
	struct stack_table *table = &builder->buffer->stacks;
	begin_with_kernel_frames(builder, sample, NULL);
	array_push(&builder->raw_frames, stack_table_marker_frame(table, IN_THE_KERNEL));
	return stack_table_stack(table, &builder->raw_frames, false);
}

/* Returns NULL if the copy was torn. */
static const struct frame_list *decode_runtime(struct stack_builder *builder,
					       const struct capture *capture,
					       const struct walk *walk)
{
	struct frame_list *frames = &builder->runtime_frames;
	if (!capture->decoded)
		return runtime_decode(&capture->runtime, walk, frames) ? frames : NULL;
	struct runtime_set *runtimes = capture->thread->process->program.runtimes;
	if (!walk)
		return capture->decoded;
	return runtime_set_merge(runtimes, capture->decoded, walk, frames) ? frames : NULL;
}

/* A walk that went by stale records of the code is made once more, in `builder->walk` as well. */
static enum naming_result name_walk(struct stack_builder *builder, const struct capture *capture,
				    const struct walk *walk)
{
	struct runtime_set *runtimes = capture->thread->process->program.runtimes;
	struct frame_list *frames = &builder->runtime_frames;
	if (!runtimes)
		return NAMING_NO_FRAMES;
	enum naming_result result = runtime_set_name_walk(runtimes, walk, frames);
	if (result == NAMING_STALE)
		result = runtime_set_name_walk(
			runtimes, walk_stack(builder, capture, capture->is_held), frames);
	diagnostics_count(&builder->buffer->diagnostics, STAT_RUNTIME_REJECTED,
			  result == NAMING_STALE);
	return result;
}

static const struct raw_stack *intern_stack(struct stack_builder *builder,
					    const struct capture *capture, const struct walk *walk)
{
	const struct runtime_copy *runtime = &capture->runtime;
	struct stack_table *table = &builder->buffer->stacks;
	raw_frame_list *frames = &builder->raw_frames;
	begin_with_kernel_frames(builder, capture->kernel_sample, capture->kernel_text);
	if (capture->leaf_marker)
		array_push(frames, stack_table_marker_frame(table, capture->leaf_marker));
	bool has_copy = !walk || runtime->result != COPY_NO_FRAMES;
	enum naming_result naming = has_copy ? NAMING_DONE : name_walk(builder, capture, walk);
	if (naming == NAMING_STALE)
		return stack_table_marker(table, "[replaced code]", true);
	if (naming == NAMING_NO_FRAMES) {
		intern_walk(table, walk, frames);
		return stack_table_stack(table, frames, walk->end != WALK_ROOT);
	}
	const struct frame_list *decoded =
		has_copy ? decode_runtime(builder, capture, walk) : &builder->runtime_frames;
	if (!decoded)
		return NULL;
	intern_frames(table, decoded, frames);
	diagnostics_count(&builder->buffer->diagnostics, STAT_NATIVE_FRAMES_LOST,
			  walk && decoded->lost_native_frames);
	return stack_table_stack(table, frames, decoded->truncated);
}

static void count_fallbacks(struct diagnostics *diagnostics, const struct walk *walk)
{
	diagnostics_count(diagnostics, STAT_WALKS_LIBUNWIND, walk->used_libunwind);
	diagnostics_count(diagnostics, STAT_WALKS_FRAME_POINTER, walk->used_frame_pointer);
	diagnostics_count(diagnostics, STAT_WALKS_RECOVERED, walk->recovered_register);
}

/* A thread that had none when its perf sample was asked for may have entered a runtime since. */
static bool lacks_runtime_frames(const struct stack_builder *builder, const struct capture *capture,
				 const struct walk *walk)
{
	return capture->is_late && !capture->decoded && builder->frame_kind != FRAMES_NATIVE &&
	       runtime_set_is_evaluating(capture->thread->process->program.runtimes, walk);
}

/*
 * A thread that returns leaves its inner frames in memory, so nothing proves that callers which are
 * read later are still theirs. They are accepted only where no sample could reach.
 */
static bool outgrew_sample(const struct capture *capture, const struct walk *walk)
{
	struct process_memory process = process_memory_of(capture->thread->files.tid);
	uint64_t depth = walk->late_address - capture->registers.values[REGISTER_SP];
	/* A sample also ends at a page that was never touched, but not once that has been read. */
	return walk->late_address && depth < PERF_MOST_STACK_BYTES &&
	       memory_read(&process.memory, capture->sampled_end, &(char){0}, 1);
}

struct built_stack stack_build_aside(struct stack_builder *builder, const struct capture *capture)
{
	if (!capture_needs_walk(builder, capture)) {
		if (capture->leaf_walk_bytes)
			unwind_capture(builder, capture, capture->is_held);
		return (struct built_stack){.stack = intern_stack(builder, capture, NULL),
					    .walk_end = WALK_ROOT};
	}

	const struct walk *walk =
		capture->walk ? capture->walk : walk_stack(builder, capture, capture->is_held);
	if (capture->is_late && capture->time_nsec < walk->replaced_at)
		return (struct built_stack){.stack = stack_table_marker(&builder->buffer->stacks,
									"[replaced code]", true),
					    .walk_end = WALK_LOST};
	uint64_t sp = capture->registers.values[REGISTER_SP];
	struct built_stack built = {
		.walk_end = walk->end,
		.stack_bytes = walk->stack_end - MIN(walk->stack_end, sp),
		.outgrew_sample = outgrew_sample(capture, walk),
		.lacks_runtime_frames = lacks_runtime_frames(builder, capture, walk),
	};
	if (walk->end == WALK_NEEDS_STACK && capture->can_be_retaken && !capture->walk) {
		extent_of(builder, capture->thread)->held_walks = HELD_WALKS;
		return built;
	}
	if (built.outgrew_sample) {
		diagnostics_count(&builder->buffer->diagnostics, STAT_PERF_STACKS_RETAKEN, 1);
		return built;
	}
	count_fallbacks(&builder->buffer->diagnostics, walk);
	struct capture marked = *capture;
	if (built.lacks_runtime_frames)
		marked.leaf_marker = INTERPRETED_FRAMES_LOST;
	built.stack = intern_stack(builder, &marked, walk);
	return built;
}

struct built_stack stack_build(struct stack_builder *builder, const struct capture *capture)
{
	struct built_stack built = stack_build_aside(builder, capture);
	struct latest_stack *latest = thread_part(capture->thread, builder->latest_part);
	if (built.stack && capture->time_nsec >= latest->time_nsec) {
		raw_stack_assign(&latest->stack, built.stack);
		latest->time_nsec = capture->time_nsec;
	}
	return built;
}

struct latest_stack stack_builder_latest(const struct stack_builder *builder,
					 const struct thread *thread)
{
	return *(struct latest_stack *)thread_part(thread, builder->latest_part);
}

void stack_builder_forget(struct stack_builder *builder, const struct thread *thread)
{
	raw_stack_assign(&((struct latest_stack *)thread_part(thread, builder->latest_part))->stack,
			 NULL);
}
