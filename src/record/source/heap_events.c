#include "record/source/heap_events.h"

#include "base/cleanup.h"
#include "record/source/heap_objects.h"
#include "target/mappings.h"

/* About 130 MB: what heap events may take while the reader is stalled. Frees are always kept. */
enum { MOST_EVENTS_IN_A_WINDOW = 1 << 21 };

static const char *const allocator_words[ALLOCATOR_COUNT] = {
	[ALLOCATOR_MALLOC] = "malloc",
	[ALLOCATOR_CALLOC] = "calloc",
	[ALLOCATOR_REALLOC] = "realloc",
	[ALLOCATOR_POSIX_MEMALIGN] = "posix_memalign",
	[ALLOCATOR_ALIGNED_ALLOC] = "aligned_alloc",
	[ALLOCATOR_MEMALIGN] = "memalign",
	[ALLOCATOR_VALLOC] = "valloc",
	[ALLOCATOR_PVALLOC] = "pvalloc",
	[ALLOCATOR_NEW] = "new",
	[ALLOCATOR_MMAP] = "mmap",
	[ALLOCATOR_MREMAP] = "mremap",
	[ALLOCATOR_MPROTECT] = "mprotect",
	[ALLOCATOR_PYTHON] = "python",
	[ALLOCATOR_PYTHON_UNWATCHED] = "python",
	[ALLOCATOR_PYTHON_REUSE] = "python",
};

struct heap_state {
	struct live_allocations live;
	struct heap_objects objects;
	uint64_t execs_when_held; /* the program's, at the latest sample that it waited for */
};

void heap_events_init(struct heap_events *heap, struct sampler *sampler)
{
	*heap = (struct heap_events){
		.sampler = sampler,
		.part = process_table_add_process_part(&sampler->table, sizeof(struct heap_state)),
		.log = {.buffer = &sampler->buffer, .page_bytes = (uint64_t)getpagesize()},
		.random = kernel_random(),
	};
	heap_senders_init(&heap->senders, &sampler->table);
	heap_programs_init(&heap->programs, sampler, &heap->senders);
}

void heap_events_deinit(struct heap_events *heap)
{
	heap_programs_deinit(&heap->programs);
	heap_senders_deinit(&heap->senders);
}

/* A message can add its process to the table, and is handled before that event is. */
static struct heap_state *state_of(struct heap_events *heap, const struct process *process)
{
	struct heap_state *state = process_part(process, heap->part);
	state->live.log = &heap->log;
	return state;
}

static struct diagnostics *diagnostics_of(const struct heap_events *heap)
{
	return &heap->sampler->buffer.diagnostics;
}

/* While its sender is held, a runtime's frames and the stack beyond the copy can be read too. */
static const struct raw_stack *build_stack(struct sampler *sampler, struct thread *thread,
					   const struct received_message *received, bool is_held)
{
	if (is_held)
		sampler_confirm(sampler, thread);
	if (!sampler_prepare(sampler, thread))
		return NULL;
	struct capture capture = {
		.thread = thread,
		.time_nsec = received->message.time_nsec,
		.registers = received->registers,
		.stack[0] = {received->registers.values[REGISTER_SP], received->stack,
			     received->stack_size},
		.is_held = is_held,
		.omits_leaf_image = true,
	};
	if (is_held)
		capture_add_runtime(&sampler->builder, &capture);
	return stack_build(&sampler->builder, &capture).stack;
}

static const struct raw_stack *take_stack(struct heap_events *heap, struct thread *thread,
					  const struct received_message *received)
{
	struct sampler *sampler = heap->sampler;
	struct heap_state *state = state_of(heap, thread->process);
	const struct program *program = &thread->process->program;
	const struct channel_reader *reader =
		heap_sender_of(&heap->senders, thread->process)->reader;
	const struct raw_stack *stack = NULL;
	if (received->message.allocator == ALLOCATOR_PYTHON_REUSE)
		return stack_table_marker(&sampler->buffer.stacks, "[reused Python object]", false);
	if (reader_holds(reader, received)) {
		stack = build_stack(sampler, thread, received, true);
		if (!reader_holds(reader, received))
			stack = NULL;
		state->execs_when_held = program->execs;
	}
	/* A copy from before an exec must not be read with the new program's mappings. */
	if (!stack && received->stack_size > 0 && state->execs_when_held == program->execs)
		stack = build_stack(sampler, thread, received, false);
	return stack ? stack : stack_table_marker(&sampler->buffer.stacks, "[unknown]", true);
}

static struct raw_heap_event describe_sample(struct heap_events *heap, struct thread *thread,
					     const struct received_message *received,
					     uint64_t weight)
{
	const struct message *message = &received->message;
	struct raw_heap_event sample = {
		.thread = thread_key(thread),
		.stack = take_stack(heap, thread, received),
		.allocator = allocator_words[message->allocator],
		.size = message->new.size,
		.bytes = weight,
	};
	if (message->allocator == ALLOCATOR_PYTHON_UNWATCHED && !message->in_shutdown)
		diagnostics_notice(
			diagnostics_of(heap), "heap_python_reuse",
			"process %d (%s) has no GIL or several interpreters, so a dict, list, "
			"tuple or number that Python reuses stays with the function that first "
			"made it; one that makes only temporary ones can seem to leak",
			thread->process->pid, program_name(thread->process));
	/*
	 * The sender must wait if a runtime's frames are not on the stack that the shim copies, or
	 * if its id is from another pid namespace and can be looked up only while it lives.
	 */
	reader_set_native(heap_sender_of(&heap->senders, thread->process)->reader, message->process,
			  !program_has_runtime(thread) &&
				  !heap_senders_is_foreign(&heap->senders, message->process));
	return sample;
}

/* What the target leaves is simply live, since the run ends with it. */
static void free_at_exit(struct heap_events *heap, const struct process *process)
{
	if (process->pid != heap->sampler->config.target_pid)
		live_allocations_free_all(&state_of(heap, process)->live, true);
}

static uint64_t end_of_messages(const struct heap_events *heap, const struct process *process)
{
	const struct heap_sender *sender = heap_sender_of(&heap->senders, process);
	return sender->reader ? reader_end_of_process(sender->reader, sender->key) : 0;
}

/* An exit is noticed a little late, and by then the next process may have raised the peak. */
static void free_exited_processes(struct heap_events *heap)
{
	map_for_each (slot, &heap->senders.by_key) {
		const struct process *process = slot->value;
		if (live_allocations_any(&state_of(heap, process)->live) &&
		    kernel_getpgid(process->pid) < 0 && errno == ESRCH &&
		    !end_of_messages(heap, process))
			free_at_exit(heap, process);
	}
}

void heap_events_count_drops(struct heap_events *heap, uint64_t count)
{
	if (count == 0)
		return;
	diagnostics_count(diagnostics_of(heap), STAT_HEAP_DROPPED, count);
	diagnostics_notice(
		diagnostics_of(heap), "heap_dropped",
		"some heap events were lost, and heap_dropped in the stream counts them; a "
		"larger --heap-interval makes fewer");
}

/* The bytes that an allocation stands for; 0 if it was not sampled, or is left out. */
static uint64_t weigh(struct heap_events *heap, const struct message *message)
{
	struct sampler *sampler = heap->sampler;
	if (!message->sampled)
		return 0;
	if (sampler->buffer.batch->heap.count >= MOST_EVENTS_IN_A_WINDOW) {
		heap_events_count_drops(heap, 1);
		return 0;
	}
	uint64_t weight =
		heap_sample_thin(message->new.size, (uint64_t)sampler->config.heap_interval_bytes,
				 allowance_thinning(&sampler->buffer.allowance), &heap->random);
	if (weight == 0) {
		sampler_count(sampler, STAT_HEAP_THINNED, 1);
		diagnostics_notice(
			diagnostics_of(heap), "heap_thinned",
			"heap samples came faster than they could be written, so fewer are kept, "
			"each with more weight; totals stay unbiased, and a larger "
			"--heap-interval slows the program less");
	}
	return weight;
}

static void record_allocation(struct heap_events *heap, struct process *process,
			      const struct received_message *received)
{
	const struct message *message = &received->message;
	struct live_allocations *live = &state_of(heap, process)->live;
	struct raw_heap_event sample;
	uint64_t weight = weigh(heap, message);
	bool is_kept = weight > 0;
	if (is_kept) {
		if (heap->latest_sampled_key != message->process)
			free_exited_processes(heap);
		heap->latest_sampled_key = message->process;
		struct thread *thread =
			heap_senders_find_thread(&heap->senders, process, message->tid);
		sample = describe_sample(heap, thread, received, weight);
		/* This mapping is an arena, whose objects are counted as they are made. */
		if (heap_objects_wrap(&state_of(heap, process)->objects, heap->sampler, thread,
				      heap_sender_of(&heap->senders, process)))
			is_kept = message->kind != MESSAGE_MAP;
	}
	if (message->kind == MESSAGE_COMMIT)
		live_allocations_commit(live, received->ticket, message->new.address,
					message->new.size, is_kept ? &sample : NULL);
	else if (message->kind != MESSAGE_BLOCK)
		live_allocations_map(live, received->ticket, message->new.address,
				     message->new.size, is_kept ? &sample : NULL);
	else if (is_kept)
		live_allocations_add(live, received->ticket, &sample);
}

static void unmap(struct live_allocations *live, uint64_t ticket, struct extent extent)
{
	live_allocations_unmap(live, ticket, extent.address, extent.size);
}

static void record_remap(struct heap_events *heap, struct process *process,
			 const struct received_message *received)
{
	const struct message *message = &received->message;
	struct live_allocations *live = &state_of(heap, process)->live;
	bool is_anonymous = live_allocations_is_mapped(live, message->old.address);
	unmap(live, message->ticket, message->old);
	if (is_anonymous)
		record_allocation(heap, process, received);
	else
		unmap(live, message->ticket, message->new);
}

static void record_message(struct heap_events *heap, struct process *process,
			   const struct received_message *received)
{
	const struct message *message = &received->message;
	struct heap_state *state = state_of(heap, process);
	if (heap_objects_keep(&state->objects, received))
		return;
	switch (message->kind) {
	case MESSAGE_START:
		heap_events_forget_program(heap, process);
		reader_set_native(heap_sender_of(&heap->senders, process)->reader, message->process,
				  false);
		heap_programs_note_start(&heap->programs, process);
		program_read_mappings(process);
		break;
	case MESSAGE_BYPASSED:
		heap_programs_note_own_malloc(&heap->programs, process);
		break;
	case MESSAGE_LIBRARIES:
		if (process_any_thread(process))
			sampler_prepare(heap->sampler, process_any_thread(process));
		program_read_mappings(process);
		break;
	case MESSAGE_FREE:
		live_allocations_free(&state->live, message->ticket);
		break;
	case MESSAGE_UNMAP:
		unmap(&state->live, message->ticket, message->old);
		break;
	case MESSAGE_REMAP:
		record_remap(heap, process, received);
		break;
	case MESSAGE_RESERVE:
		live_allocations_reserve(&state->live, received->ticket, message->new.address,
					 message->new.size);
		break;
	case MESSAGE_DECOMMIT:
		live_allocations_decommit(&state->live, received->ticket, message->old.address,
					  message->old.size);
		break;
	default:
		record_allocation(heap, process, received);
	}
}

static void note_sender(struct heap_events *heap, struct channel_reader *reader,
			struct process *process, const struct message *message)
{
	struct heap_sender *sender = heap_sender_of(&heap->senders, process);
	if (!sender->hooks && message->kind != MESSAGE_START && process->parent)
		live_allocations_inherit(&state_of(heap, process)->live,
					 &state_of(heap, process->parent)->live);
	sender->reader = reader;
	sender->hooks = message->hooks;
}

void heap_events_receive(struct heap_events *heap, struct channel_reader *reader, uint64_t end,
			 bool skip_unfinished)
{
	int64_t now = kernel_now();
	struct received_message received;
	while (reader_next(reader, end, skip_unfinished, &received)) {
		heap_log_advance(&heap->log, MIN(received.message.time_nsec, now));
		struct process *process =
			heap_senders_find_process(&heap->senders, reader, received.message.process);
		if (process) {
			note_sender(heap, reader, process, &received.message);
			record_message(heap, process, &received);
		} else {
			heap_events_count_drops(heap, received.message.sampled);
		}
		reader_release(reader, &received);
		if (received.was_held)
			cpu_follower_note_wait(&heap->sampler->config.heap_collector->follower,
					       received.cpu, kernel_now());
	}
}

void heap_events_forget_program(struct heap_events *heap, const struct process *process)
{
	struct heap_state *state = state_of(heap, process);
	live_allocations_free_all(&state->live, false);
	heap_objects_deinit(&state->objects);
}

void heap_events_add_older_mappings(struct heap_events *heap, const struct process *process,
				    char *maps)
{
	struct live_allocations *live = &state_of(heap, process)->live;
	AUTO(mapping_list_deinit) struct mapping_list list = {0};
	mapping_list_parse(&list, maps, MAPPINGS_ANONYMOUS);
	array_for_each (mapping, &list.mappings)
		live_allocations_add_older(live, (struct interval){mapping->start, mapping->end},
					   mapping->has_no_access);
}

void heap_events_check_objects(struct heap_events *heap, struct thread *thread)
{
	struct heap_state *state = state_of(heap, thread->process);
	const struct heap_sender *sender = heap_sender_of(&heap->senders, thread->process);
	heap_objects_wrap(&state->objects, heap->sampler, thread, sender);
	heap_objects_check(&state->objects, diagnostics_of(heap), thread, sender, &state->live);
}

void heap_events_end_process(struct heap_events *heap, const struct process *process)
{
	const struct heap_sender *sender = heap_sender_of(&heap->senders, process);
	if (sender->reader)
		heap_events_receive(heap, sender->reader, end_of_messages(heap, process), true);
	heap_log_advance(&heap->log, kernel_now());
	free_at_exit(heap, process);
	if (sender->reader && sender->key)
		reader_forget_process(sender->reader, sender->key);
}

void heap_events_remove_process(struct heap_events *heap, const struct process *process)
{
	struct heap_state *state = state_of(heap, process);
	heap_senders_remove(&heap->senders, process);
	live_allocations_deinit(&state->live);
	heap_objects_deinit(&state->objects);
}

void heap_events_restate(struct heap_events *heap)
{
	array_for_each (process, &heap->sampler->table.processes)
		live_allocations_restate(&state_of(heap, *process)->live);
}
