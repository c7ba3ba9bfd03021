#include "runtime/ruby/reader.h"

#include "base/alloc.h"
#include "base/map.h"
#include "runtime/ruby/gvl.h"
#include "runtime/ruby/sites.h"
#include "runtime/ruby/stack.h"

/* Two call chains that alternate quickly can pass one read by chance, so there are several. */
enum { CONFIRMING_READS = 4 };

enum { KERNEL_THREAD_LIMIT = 1 << 13 };

struct ruby_kernel_thread {
	pid_t inner_tid;
	prefetch_list copy_prefetch, heap_prefetch;
};

struct ruby_found_frame {
	uint32_t site; /* 0 for garbage */
	bool is_entry;
};

struct ruby_reader {
	const struct runtime *runtime;
	struct ruby_memory live;
	struct ruby_memory copied; /* the snapshot */
	struct snapshot snapshot;
	struct map kernel_threads;
	struct ruby_threads threads;
	struct ruby_sites sites;
	const struct ruby_yjit *yjit;
	bool has_yjit; /* a program may enable it at any time */

	/* The latest copy. */
	struct ruby_kernel_thread *kernel_thread;
	struct ruby_stack stack, later_stack;
	struct ruby_collector collector;
	const char *leaf_marker; /* or NULL */
	ARRAY(struct ruby_found_frame) found;
};

struct ruby_reader *ruby_reader_create(const struct runtime *runtime, const struct ruby_vm *vm,
				       const struct ruby_yjit *yjit)
{
	struct ruby_reader *reader = xcalloc(1, sizeof *reader);
	reader->runtime = runtime;
	reader->live = (struct ruby_memory){runtime->memory, vm};
	reader->copied = (struct ruby_memory){&reader->snapshot.memory, vm};
	reader->yjit = yjit;
	reader->has_yjit = ruby_yjit_is_enabled(yjit, runtime->bias, runtime->memory);
	ruby_threads_init(&reader->threads, reader->live);
	ruby_sites_init(&reader->sites, reader->live);
	return reader;
}

static void drop_kernel_threads(struct ruby_reader *reader)
{
	map_for_each (slot, &reader->kernel_threads) {
		struct ruby_kernel_thread *thread = slot->value;
		array_deinit(&thread->copy_prefetch);
		array_deinit(&thread->heap_prefetch);
		free(thread);
	}
	map_deinit(&reader->kernel_threads);
}

void ruby_reader_destroy(struct ruby_reader *reader)
{
	if (!reader)
		return;
	drop_kernel_threads(reader);
	snapshot_deinit(&reader->snapshot);
	ruby_threads_deinit(&reader->threads);
	ruby_sites_deinit(&reader->sites);
	ruby_stack_deinit(&reader->stack);
	ruby_stack_deinit(&reader->later_stack);
	array_deinit(&reader->found);
	free(reader);
}

static struct ruby_kernel_thread *kernel_thread_of(struct ruby_reader *reader, pid_t tid)
{
	struct ruby_kernel_thread *thread = map_get(&reader->kernel_threads, (uint64_t)tid);
	if (!thread) {
		thread = xcalloc(1, sizeof *thread);
		thread->inner_tid = reader->runtime->inner_id(tid);
		map_put(&reader->kernel_threads, (uint64_t)tid, thread);
	}
	return thread;
}

uint64_t ruby_reader_thread(struct ruby_reader *reader, pid_t tid)
{
	const struct ruby_kernel_thread *known = map_get(&reader->kernel_threads, (uint64_t)tid);
	return ruby_threads_find(&reader->threads, reader->live.memory,
				 known ? known->inner_tid : reader->runtime->inner_id(tid));
}

static void take_snapshot(struct ruby_reader *reader, prefetch_list *prefetch)
{
	snapshot_take(&reader->snapshot, prefetch, reader->live.memory);
}

/* The collector has its ractor's lock and, if there are several ractors, the VM's. */
static bool runs_collector(struct ruby_memory target, uint64_t thread)
{
	const struct ruby_vm *vm = target.vm;
	uint64_t ractor = ruby_word(target, vm->address + RUBY_VM_LOCK_AT + vm->mutex_size);
	return ruby_word(target, ruby_gvl_of(target, thread)) == thread &&
	       (!ractor || ractor == ruby_word(target, thread + RUBY_THREAD_RACTOR_AT));
}

static const char *find_marker(const struct ruby_reader *reader, uint64_t thread)
{
	if (reader->collector.is_running && runs_collector(reader->copied, thread))
		return "<GC>";
	bool is_compiling =
		reader->has_yjit &&
		ruby_yjit_is_compiling(reader->yjit, reader->runtime->bias, reader->copied.memory,
				       reader->stack.context.tag);
	return is_compiling ? "<compiler>" : NULL;
}

/* For a running thread: only calls that last through several reads are surely of one moment. */
static bool confirm_stack(struct ruby_reader *reader, uint64_t thread)
{
	for (int i = 0; i < CONFIRMING_READS; i++) {
		take_snapshot(reader, &reader->kernel_thread->copy_prefetch);
		if (!ruby_stack_copy(&reader->later_stack, reader->copied, thread))
			return false;
		if (ruby_stack_confirm(&reader->stack, &reader->later_stack))
			reader->leaf_marker = "[short calls]";
	}
	return ruby_stack_runs_code(&reader->stack);
}

enum copy_result ruby_reader_copy(struct ruby_reader *reader, pid_t tid, bool held)
{
	/* Nothing tells the reader that a thread has ended. */
	if (reader->kernel_threads.count >= KERNEL_THREAD_LIMIT)
		drop_kernel_threads(reader);
	reader->kernel_thread = kernel_thread_of(reader, tid);
	take_snapshot(reader, &reader->kernel_thread->copy_prefetch);
	uint64_t thread = ruby_threads_find(&reader->threads, reader->copied.memory,
					    reader->kernel_thread->inner_tid);
	if (!thread)
		return COPY_NO_FRAMES;
	if (!ruby_stack_copy(&reader->stack, reader->copied, thread))
		return COPY_TORN;
	if (!ruby_stack_runs_code(&reader->stack))
		return COPY_NO_FRAMES;
	reader->collector = ruby_collector_read(reader->copied);
	reader->leaf_marker = find_marker(reader, thread);
	return held || confirm_stack(reader, thread) ? COPY_TAKEN : COPY_TORN;
}

static uint32_t find_site(struct ruby_reader *reader, const struct ruby_control_frame *control,
			  struct ruby_frame frame)
{
	struct ruby_site_key key = {.method = frame.method};
	if (frame.kind == RUBY_FRAME_GARBAGE || (frame.kind != RUBY_FRAME_C && !control->iseq))
		return 0;
	if (frame.kind != RUBY_FRAME_C)
		key = (struct ruby_site_key){control->iseq, control->pc, frame.method};
	return ruby_sites_find(&reader->sites, key, reader->copied.memory);
}

static void find_sites(struct ruby_reader *reader)
{
	reader->found.count = 0;
	bool has_handler = false;
	array_for_each (control, &reader->stack.frames) {
		struct ruby_frame frame =
			ruby_stack_frame(&reader->stack, control, reader->copied.memory);
		if (frame.kind == RUBY_FRAME_HIDDEN)
			continue;
		if (!has_handler)
			array_append(&reader->found)->site = find_site(reader, control, frame);
		reader->found.items[reader->found.count - 1].is_entry = frame.is_entry;
		has_handler = frame.kind == RUBY_FRAME_HANDLER;
	}
}

/* Methods in C that no loop has called go with the outermost loop, which they have called. */
static void move_last_entry(struct ruby_reader *reader)
{
	for (size_t i = reader->found.count; i-- > 0 && !reader->stack.truncated;) {
		if (reader->found.items[i].is_entry) {
			reader->found.items[i].is_entry = false;
			reader->found.items[reader->found.count - 1].is_entry = true;
			return;
		}
	}
}

/* The thread may have stood between the push of a control frame and its filling. */
static bool has_unfilled_leaf(const struct ruby_reader *reader)
{
	if (!reader->live.vm->layout->fills_frames_late)
		return false;
	uint32_t row = reader->found.items[0].site;
	return ruby_stack_has_old_leaf(&reader->stack) ||
	       (row && ruby_site_at(&reader->sites, row)->has_other_method);
}

static struct stack_frame name_frame(const struct ruby_reader *reader, uint32_t row)
{
	struct diagnostics *diagnostics = reader->runtime->diagnostics;
	struct ruby_site *site = row ? ruby_site_at(&reader->sites, row) : NULL;
	if (!site || !site->function) {
		diagnostics_count(diagnostics, STAT_RUNTIME_FRAMES_LOST, 1);
		return stack_frame_marker("[unknown frame]", 0);
	}
	diagnostics_count(diagnostics, STAT_RUNTIME_LINES_LOST, site->has_lost_line);
	struct stack_frame frame = stack_frame_at_line(reader->runtime->ops->language,
						       site->function, site->path, site->line);
	frame.memo = &site->memo;
	return frame;
}

bool ruby_reader_decode(struct ruby_reader *reader, struct frame_list *frames)
{
	take_snapshot(reader, &reader->kernel_thread->heap_prefetch);
	reader->has_yjit =
		reader->has_yjit ||
		ruby_yjit_is_enabled(reader->yjit, reader->runtime->bias, reader->copied.memory);
	ruby_sites_begin(&reader->sites, reader->collector);
	find_sites(reader);
	if (!ruby_sites_end(&reader->sites) || reader->found.count == 0 ||
	    has_unfilled_leaf(reader))
		return false;
	move_last_entry(reader);
	frames->truncated = reader->stack.truncated;
	if (reader->leaf_marker)
		array_push(&frames->frames, stack_frame_marker(reader->leaf_marker, 0));
	array_for_each (found, &reader->found) {
		struct stack_frame *frame = array_append(&frames->frames);
		*frame = name_frame(reader, found->site);
		frame->is_entry = found->is_entry;
	}
	return true;
}
