/* Turns what the preloaded shim reports into heap events with stacks. */
#include "base/clock.h"
#include "record/account/live_allocations.h"
#include "record/source/heap_senders.h"
#include "record/source/sampler.h"
#include "target/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define CHECK_NSEC (15 * NSEC_PER_MSEC)
/* How long a program may take to load the shim before it is reported. */
#define LOADING_NSEC (2 * NSEC_PER_SEC)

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
};

struct heap_source {
	struct source source;
	struct process_part part;
	struct collector *collector;
	struct heap_senders senders;
	struct heap_log log;
	struct random random;
	uint64_t latest_sampled_key; /* 0 before the first sample */
	int64_t check_due_nsec;
};

struct heap_state {
	struct live_allocations live;
	uint64_t execs_when_held;    /* the program's, at the latest sample that it waited for */
	uint64_t programs_checked;   /* for the shim; one more than its execs when up to date */
	int64_t shimless_since_nsec; /* 0 if it has the shim, as far as is known */
};

/* A message can add its process to the table, and is handled before that event is. */
static struct heap_state *state_of(struct heap_source *heap, const struct process *process)
{
	struct heap_state *state = process_part(process, heap->part);
	state->live.log = &heap->log;
	return state;
}

static struct diagnostics *diagnostics_of(const struct heap_source *heap)
{
	return &heap->source.sampler->buffer.diagnostics;
}

static const char *command_of(const struct process *process)
{
	const word_list *command = &process->program.command;
	return command->count ? command->items[0] : "?";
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
		capture.runtime = capture_runtime(&sampler->builder, thread, true);
	return stack_build(&sampler->builder, &capture).stack;
}

static const struct raw_stack *take_stack(struct heap_source *heap, struct thread *thread,
					  const struct received_message *received)
{
	struct sampler *sampler = heap->source.sampler;
	struct heap_state *state = state_of(heap, thread->process);
	const struct program *program = &thread->process->program;
	const struct raw_stack *stack = NULL;
	if (collector_holds(heap->collector, received)) {
		stack = build_stack(sampler, thread, received, true);
		if (!collector_holds(heap->collector, received))
			stack = NULL;
		state->execs_when_held = program->execs;
	}
	/* A copy from before an exec must not be read with the new program's mappings. */
	if (!stack && received->stack_size > 0 && state->execs_when_held == program->execs)
		stack = build_stack(sampler, thread, received, false);
	return stack ? stack : stack_table_marker(&sampler->buffer.stacks, "[unknown]", true);
}

static struct raw_heap_event describe_sample(struct heap_source *heap, struct process *process,
					     const struct received_message *received,
					     uint64_t weight)
{
	const struct message *message = &received->message;
	struct thread *thread = heap_senders_find_thread(&heap->senders, process, message->tid);
	struct raw_heap_event sample = {
		.thread = thread_key(thread),
		.stack = take_stack(heap, thread, received),
		.allocator = allocator_words[message->allocator],
		.size = message->new.size,
		.bytes = weight,
	};
	/*
	 * The sender must wait if a runtime's frames are not on the stack that the shim copies, or
	 * if its id is from another pid namespace and can be looked up only while it lives.
	 */
	collector_set_native(heap->collector, message->process,
			     !program_has_runtime(thread) &&
				     !heap_senders_is_foreign(&heap->senders, message->process));
	return sample;
}

/* What the launched command leaves is simply live, since the run ends with it. */
static void free_at_exit(struct heap_source *heap, const struct process *process)
{
	if (process->pid != heap->source.sampler->config.target_pid)
		live_allocations_free_all(&state_of(heap, process)->live, true);
}

/* An exit is noticed a little late, and by then the next process may have raised the peak. */
static void free_exited_processes(struct heap_source *heap)
{
	map_for_each (slot, &heap->senders.by_key) {
		const struct process *process = slot->value;
		if (live_allocations_any(&state_of(heap, process)->live) &&
		    kernel_getpgid(process->pid) < 0 && errno == ESRCH &&
		    !collector_end_of_process(heap->collector, slot->key))
			free_at_exit(heap, process);
	}
}

static void count_drops(struct heap_source *heap, uint64_t count)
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
static uint64_t weigh(struct heap_source *heap, const struct message *message)
{
	struct sampler *sampler = heap->source.sampler;
	if (!message->sampled)
		return 0;
	if (sampler->buffer.batch->heap.count >= MOST_EVENTS_IN_A_WINDOW) {
		count_drops(heap, 1);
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

static void record_allocation(struct heap_source *heap, struct process *process,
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
		sample = describe_sample(heap, process, received, weight);
	}
	if (message->kind != MESSAGE_BLOCK)
		live_allocations_map(live, received->ticket, message->new.address,
				     message->new.size, is_kept ? &sample : NULL);
	else if (is_kept)
		live_allocations_add(live, received->ticket, &sample);
}

static void unmap(struct live_allocations *live, uint64_t ticket, struct extent extent)
{
	live_allocations_unmap(live, ticket, extent.address, extent.size);
}

static void record_remap(struct heap_source *heap, struct process *process,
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

static void record_message(struct heap_source *heap, struct process *process,
			   const struct received_message *received)
{
	const struct message *message = &received->message;
	struct heap_state *state = state_of(heap, process);
	switch (message->kind) {
	case MESSAGE_START:
		live_allocations_free_all(&state->live, false);
		collector_set_native(heap->collector, message->process, false);
		state->shimless_since_nsec = 0;
		program_read_mappings(process);
		break;
	case MESSAGE_BYPASSED:
		diagnostics_notice(
			diagnostics_of(heap), "heap_own_malloc",
			"process %d (%s) has a malloc of its own, so only the memory that "
			"it maps is seen; --memory shows which code uses it",
			process->pid, command_of(process));
		break;
	case MESSAGE_UNLOADED:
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
	default:
		record_allocation(heap, process, received);
	}
}

/* Handles the messages before the ticket `end`. */
static void receive(struct heap_source *heap, uint64_t end, bool skip_unfinished)
{
	int64_t now = kernel_now();
	struct received_message received;
	while (collector_next(heap->collector, end, skip_unfinished, &received)) {
		heap_log_advance(&heap->log, MIN(received.message.time_nsec, now));
		struct process *process =
			heap_senders_find_process(&heap->senders, received.message.process);
		if (process)
			record_message(heap, process, &received);
		else
			count_drops(heap, received.message.sampled);
		collector_release(heap->collector, &received);
	}
}

static void report_if_shimless(struct heap_source *heap, const struct process *process)
{
	if (state_of(heap, process)->shimless_since_nsec)
		diagnostics_notice(
			diagnostics_of(heap), "heap_not_loaded",
			"process %d (%s) did not load the heap library, so its allocations are "
			"missing: it is static or setuid, or its environment was cleared; --memory "
			"works without the library",
			process->pid, command_of(process));
}

/* A new program that lacks the shim may still be loading it, so the report waits. */
static void check_program(struct heap_source *heap, struct process *process, int64_t now)
{
	struct sampler *sampler = heap->source.sampler;
	struct heap_state *state = state_of(heap, process);
	struct thread *thread = process_any_thread(process);
	if (thread && sampler_prepare(sampler, thread))
		sampler_confirm(sampler, thread);
	if (state->programs_checked != process->program.execs + 1) {
		state->programs_checked = process->program.execs + 1;
		if (heap_senders_lacks_shim(&heap->senders, process))
			state->shimless_since_nsec = now;
	} else if (state->shimless_since_nsec) {
		live_allocations_free_all(&state->live, false);
		if (now - state->shimless_since_nsec >= LOADING_NSEC)
			report_if_shimless(heap, process);
	}
}

static void report_losses(struct heap_source *heap)
{
	count_drops(heap, collector_take_drops(heap->collector));
	if (collector_has_stalled(heap->collector))
		diagnostics_notice(
			diagnostics_of(heap), "heap_stalled",
			"sprof fell behind and the program went on, so some heap samples "
			"lack their stack or their Python frames");
}

static bool serve(struct source *source, int64_t until_nsec)
{
	struct heap_source *heap = (struct heap_source *)source;
	int64_t now;
	do {
		collector_wait(heap->collector, until_nsec);
		receive(heap, collector_end(heap->collector), false);
	} while ((now = kernel_now()) < until_nsec);

	if (now >= heap->check_due_nsec) {
		heap->check_due_nsec = now + CHECK_NSEC;
		array_for_each (process, &source->sampler->table.processes)
			check_program(heap, *process, now);
		report_losses(heap);
	}
	return true;
}

static void end_process(struct heap_source *heap, const struct process *process)
{
	receive(heap, collector_end(heap->collector), false);
	uint64_t key = heap_senders_key(&heap->senders, process);
	receive(heap, collector_end_of_process(heap->collector, key), true);
	report_if_shimless(heap, process);
	heap_log_advance(&heap->log, kernel_now());
	free_at_exit(heap, process);
	key = heap_senders_key(&heap->senders, process);
	if (key)
		collector_forget_process(heap->collector, key);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct heap_source *heap = (struct heap_source *)source;
	if (event->kind == PROCESS_ENDED)
		end_process(heap, event->process);
	if (event->kind == PROCESS_ENDED || event->kind == PROCESS_REMOVED) {
		heap_senders_remove(&heap->senders, event->process);
		live_allocations_deinit(&state_of(heap, event->process)->live);
	}
}

static void restate(struct source *source)
{
	array_for_each (process, &source->sampler->table.processes)
		live_allocations_restate(&state_of((struct heap_source *)source, *process)->live);
}

static void finish(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	const struct sampler *sampler = source->sampler;
	receive(heap, collector_end(heap->collector), true);
	report_losses(heap);
	collector_stop(heap->collector);
	struct process *command = process_table_find(&sampler->table, sampler->config.target_pid);
	if (command)
		report_if_shimless(heap, command);
	if (!heap->latest_sampled_key)
		diagnostics_notice(diagnostics_of(heap), "heap_empty",
				   "no allocation was sampled, at one in about %" PRId64
				   " bytes; try a smaller --heap-interval, or --memory",
				   sampler->config.heap_interval_bytes);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->heap_collector != NULL;
}

static void init(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	struct sampler *sampler = source->sampler;
	heap->part = process_table_add_process_part(&sampler->table, sizeof(struct heap_state));
	heap->collector = sampler->config.heap_collector;
	heap->log = (struct heap_log){.buffer = &sampler->buffer,
				      .page_bytes = (uint64_t)getpagesize()};
	heap->random = kernel_random();
	heap_senders_init(&heap->senders, &sampler->table, heap->collector);
}

static void deinit(struct source *source)
{
	heap_senders_deinit(&((struct heap_source *)source)->senders);
}

const struct source_ops heap_source = {
	.size = sizeof(struct heap_source),
	.is_wanted = is_wanted,
	.init = init,
	.wait = serve,
	.handle_event = handle_event,
	.restate = restate,
	.finish = finish,
	.deinit = deinit,
};
