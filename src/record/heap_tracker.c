#include "record/heap_tracker.h"

#include "base/alloc.h"
#include "record/heap_processes.h"
#include "record/program.h"
#include "record/stacks.h"
#include "runtime/runtime_set.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#define CHECK_NSEC (15 * NSEC_PER_MSEC)
/* How long a program may take to load the shim before it is reported. */
#define LOADING_NSEC (2 * NSEC_PER_SEC)

/* About 100 MB: what heap events may take while the reader is stalled. Frees are always kept. */
enum { WINDOW_EVENT_LIMIT = 1 << 21 };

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

/* By thread id. Allocations outlive their threads, which a later run must define again. */
typedef ARRAY(struct thread_note) thread_notes;

struct heap_tracker {
	struct sampler *sampler;
	struct collector *collector;
	struct heap_log log;
	struct heap_processes processes;
	thread_notes threads;
	uint64_t latest_sampled_process; /* 0 before the first sample */
	int64_t check_due_nsec;
};

struct heap_tracker *heap_tracker_create(struct sampler *sampler)
{
	struct heap_tracker *tracker = xcalloc(1, sizeof *tracker);
	tracker->sampler = sampler;
	tracker->collector = heap_channel_collector(sampler->settings->heap_channel);
	tracker->log.journal = sampler->journal;
	heap_processes_init(&tracker->processes, sampler, tracker->collector, &tracker->log);
	return tracker;
}

static void thread_notes_deinit(thread_notes *notes)
{
	array_for_each (note, notes)
		free(note->name);
	array_deinit(notes);
}

void heap_tracker_destroy(struct heap_tracker *tracker)
{
	if (!tracker)
		return;
	heap_processes_deinit(&tracker->processes);
	thread_notes_deinit(&tracker->threads);
	free(tracker);
}

static void note_thread(thread_notes *notes, thread_id id, pid_t pid, pid_t tid, const char *name)
{
	array_extend(notes, (size_t)id + 1);
	free(notes->items[id].name);
	notes->items[id] = (struct thread_note){pid, tid, xstrdup(name ? name : "")};
}

static const char *program_of(const struct process *process)
{
	return process->command.count ? process->command.items[0] : "?";
}

static trace_id walk_snapshot(struct heap_tracker *tracker, struct thread *thread,
			      const struct received_message *received, bool held)
{
	struct stack_copy copy = {received->registers.values[REGISTER_SP], received->stack,
				  received->stack_size};
	struct walk_input input = {.tid = thread->task.tid,
				   .registers = received->registers,
				   .copies = &copy,
				   .copy_count = copy.size > 0,
				   .held = held};
	return stacks_from_input(tracker->sampler, thread, input, true);
}

static trace_id take_stack(struct heap_tracker *tracker, struct heap_process *sender,
			   struct thread *thread, const struct received_message *received)
{
	trace_id trace = 0;
	if (collector_holds(tracker->collector, received)) {
		trace = walk_snapshot(tracker, thread, received, true);
		if (!collector_holds(tracker->collector, received))
			trace = 0;
		sender->execs_when_held = sender->process->execs;
	}
	/* A copy from before an exec must not be read with the new program's mappings. */
	if (!trace && received->stack_size > 0 && sender->execs_when_held == sender->process->execs)
		trace = walk_snapshot(tracker, thread, received, false);
	return trace ? trace : journal_marker_trace(tracker->log.journal, "[unknown]", true);
}

/* Python frames are not on the stack that the shim copies, so their thread has to wait. */
static bool runs_python(struct thread *thread)
{
	struct process *process = thread->process;
	if (!process->python)
		return false;
	runtime_set_update(process->python, process->space, thread->task.tid);
	return runtime_set_found(process->python);
}

static struct heap_event describe_sample(struct heap_tracker *tracker, struct heap_process *sender,
					 const struct received_message *received)
{
	const struct message *message = &received->message;
	struct thread *thread =
		heap_processes_find_thread(&tracker->processes, sender, message->tid);
	struct heap_event sample = {
		.thread = thread->id,
		.stack = take_stack(tracker, sender, thread, received),
		.allocator =
			journal_word(tracker->log.journal, allocator_words[message->allocator]),
		.size = message->new.size,
		.bytes = heap_sample_weight(
			message->new.size,
			(uint64_t)tracker->sampler->settings->heap_interval_bytes),
	};
	note_thread(&tracker->threads, thread->id, sender->process->pid, thread->task.tid,
		    thread->name);
	collector_set_native(tracker->collector, sender->key, !runs_python(thread));
	return sample;
}

/* What the launched command leaves is simply live, since the run ends with it. */
static void release_at_exit(struct heap_tracker *tracker, struct heap_process *entry)
{
	if (entry->process->pid != tracker->sampler->settings->pid)
		heap_ledger_clear(&entry->ledger, true);
}

/* The sampler notices an exit a little late. By then its successor may have raised the peak. */
static void release_the_dead(struct heap_tracker *tracker)
{
	map_for_each (slot, &tracker->processes.by_key) {
		struct heap_process *entry = slot->value;
		if ((entry->ledger.blocks.count > 0 ||
		     !interval_tree_is_empty(&entry->ledger.mappings)) &&
		    kill(entry->process->pid, 0) != 0 && errno == ESRCH &&
		    !collector_end_of_process(tracker->collector, entry->key))
			release_at_exit(tracker, entry);
	}
}

static void count_drops(struct heap_tracker *tracker, uint64_t count)
{
	if (count == 0)
		return;
	journal_add_stat(tracker->log.journal, STAT_HEAP_DROPPED, count);
	diagnostics_notice(
		journal_diagnostics(tracker->log.journal), "heap_dropped",
		"some heap events were lost, and heap_dropped in the stream counts them; a "
		"larger --heap-interval makes fewer");
}

static void record_allocation(struct heap_tracker *tracker, struct heap_process *sender,
			      const struct received_message *received)
{
	const struct message *message = &received->message;
	if (!message->sampled ||
	    journal_window(tracker->log.journal)->heap.count >= WINDOW_EVENT_LIMIT) {
		count_drops(tracker, message->sampled);
		if (message->kind != MESSAGE_BLOCK)
			heap_ledger_map(&sender->ledger, received->ticket, message->new, NULL);
		return;
	}
	if (tracker->latest_sampled_process != sender->key)
		release_the_dead(tracker);
	tracker->latest_sampled_process = sender->key;

	struct heap_event sample = describe_sample(tracker, sender, received);
	if (message->kind == MESSAGE_BLOCK)
		heap_ledger_allocate(&sender->ledger, received->ticket, &sample);
	else
		heap_ledger_map(&sender->ledger, received->ticket, message->new, &sample);
}

static void record_remap(struct heap_tracker *tracker, struct heap_process *sender,
			 const struct received_message *received)
{
	const struct message *message = &received->message;
	bool is_anonymous = heap_ledger_is_mapped(&sender->ledger, message->old.address);
	heap_ledger_unmap(&sender->ledger, message->ticket, message->old);
	if (is_anonymous)
		record_allocation(tracker, sender, received);
	else
		heap_ledger_unmap(&sender->ledger, message->ticket, message->new);
}

static void refresh_mappings(const struct process *process)
{
	if (process->space)
		address_space_refresh(process->space, process->pid);
}

static void record_message(struct heap_tracker *tracker, struct heap_process *sender,
			   const struct received_message *received)
{
	const struct message *message = &received->message;
	struct process *process = sender->process;
	switch (message->kind) {
	case MESSAGE_START:
		heap_ledger_clear(&sender->ledger, false);
		collector_set_native(tracker->collector, sender->key, false);
		sender->shimless_since_nsec = 0;
		refresh_mappings(process);
		break;
	case MESSAGE_BYPASSED:
		diagnostics_notice(
			journal_diagnostics(tracker->log.journal), "heap_own_malloc",
			"process %d (%s) has a malloc of its own, so only the memory that "
			"it maps is seen; --memory shows which code uses it",
			process->pid, program_of(process));
		break;
	case MESSAGE_UNLOADED:
		refresh_mappings(process);
		break;
	case MESSAGE_FREE:
		heap_ledger_free(&sender->ledger, message->ticket);
		break;
	case MESSAGE_UNMAP:
		heap_ledger_unmap(&sender->ledger, message->ticket, message->old);
		break;
	case MESSAGE_REMAP:
		record_remap(tracker, sender, received);
		break;
	default:
		record_allocation(tracker, sender, received);
	}
}

static void move_clock(struct heap_tracker *tracker, int64_t nsec)
{
	tracker->log.now_nsec = MAX(tracker->log.now_nsec, nsec);
}

/* Deals with the messages before the ticket `end`. */
static void fetch(struct heap_tracker *tracker, uint64_t end, bool hurry)
{
	int64_t now = kernel_now();
	struct received_message received;
	while (collector_next(tracker->collector, end, hurry, &received)) {
		move_clock(tracker, MIN(received.message.time_nsec, now));
		struct heap_process *sender =
			heap_processes_find_sender(&tracker->processes, received.message.process);
		if (sender)
			record_message(tracker, sender, &received);
		else
			count_drops(tracker, received.message.sampled);
		collector_release(tracker->collector, &received);
	}
}

static void report_shimless(struct heap_tracker *tracker, const struct heap_process *entry)
{
	diagnostics_notice(
		journal_diagnostics(tracker->log.journal), "heap_not_loaded",
		"process %d (%s) did not load the heap library, so its allocations are "
		"missing: it is static or setuid, or its environment was cleared; --memory "
		"works without the library",
		entry->process->pid, program_of(entry->process));
}

/* A new program is under suspicion until its shim's first message, which may be yet to come. */
static void check_program(struct heap_tracker *tracker, struct process *process, int64_t now)
{
	struct heap_process *entry = heap_processes_add(&tracker->processes, process);
	struct thread *thread = process->active.count > 0 ? process->active.items[0] : NULL;
	if (thread && program_prepare(tracker->sampler, thread))
		program_confirm(tracker->sampler, thread);
	if (entry->execs_checked != process->execs + 1) {
		entry->execs_checked = process->execs + 1;
		if (heap_processes_lacks_shim(&tracker->processes, process->pid))
			entry->shimless_since_nsec = now;
	} else if (entry->shimless_since_nsec) {
		heap_ledger_clear(&entry->ledger, false);
		if (now - entry->shimless_since_nsec >= LOADING_NSEC)
			report_shimless(tracker, entry);
	}
}

static void report_losses(struct heap_tracker *tracker)
{
	count_drops(tracker, collector_take_drops(tracker->collector));
	if (collector_has_stalled(tracker->collector))
		diagnostics_notice(
			journal_diagnostics(tracker->log.journal), "heap_stalled",
			"sprof fell behind and the program went on, so some heap samples "
			"lack their stack or their Python frames");
}

void heap_tracker_serve(struct heap_tracker *tracker, int64_t until_nsec)
{
	int64_t now;
	do {
		collector_wait(tracker->collector, until_nsec);
		fetch(tracker, collector_end(tracker->collector), false);
	} while ((now = kernel_now()) < until_nsec);

	if (now < tracker->check_due_nsec)
		return;
	tracker->check_due_nsec = now + CHECK_NSEC;
	array_for_each (process, &tracker->sampler->processes)
		check_program(tracker, *process, now);
	report_losses(tracker);
}

void heap_tracker_process_ended(struct heap_tracker *tracker, struct process *process)
{
	struct heap_process *entry = heap_processes_add(&tracker->processes, process);
	fetch(tracker, collector_end(tracker->collector), false);
	fetch(tracker, collector_end_of_process(tracker->collector, entry->key), true);
	if (entry->shimless_since_nsec)
		report_shimless(tracker, entry);
	move_clock(tracker, kernel_now());
	release_at_exit(tracker, entry);
	heap_processes_remove(&tracker->processes, entry);
}

void heap_tracker_finish(struct heap_tracker *tracker)
{
	const struct record_settings *settings = tracker->sampler->settings;
	fetch(tracker, collector_end(tracker->collector), true);
	report_losses(tracker);
	struct heap_process *command = map_get(&tracker->processes.by_pid, (uint64_t)settings->pid);
	if (command && command->shimless_since_nsec)
		report_shimless(tracker, command);
	if (!tracker->latest_sampled_process)
		diagnostics_notice(journal_diagnostics(tracker->log.journal), "heap_empty",
				   "no allocation was sampled, at one in about %" PRId64
				   " bytes; try "
				   "a smaller --heap-interval, or --memory",
				   settings->heap_interval_bytes);
}

struct carry {
	struct heap_tracker *tracker;
	const struct batch *last;
	thread_notes old_threads;
	ARRAY(thread_id) new_ids; /* by old id; 0 until it is needed */
};

static thread_id carry_thread(struct heap_tracker *tracker, const struct thread_note *old)
{
	const struct thread *thread = map_get(&tracker->sampler->threads, (uint64_t)old->tid);
	thread_id id =
		thread && thread->process->pid == old->pid
			? thread->id
			: journal_thread(tracker->log.journal, old->pid, old->tid, old->name);
	note_thread(&tracker->threads, id, old->pid, old->tid, old->name);
	return id;
}

static void renew_sample(void *context, struct heap_event *sample)
{
	struct carry *carry = context;
	struct journal *journal = carry->tracker->log.journal;
	thread_id *id = &carry->new_ids.items[sample->thread];
	if (!*id)
		*id = carry_thread(carry->tracker, &carry->old_threads.items[sample->thread]);
	sample->thread = *id;
	sample->stack = journal_carry_trace(journal, carry->last, sample->stack);
	sample->allocator = journal_carry_word(journal, carry->last, sample->allocator);
}

void heap_tracker_carry(struct heap_tracker *tracker, const struct batch *last)
{
	struct carry carry = {.tracker = tracker, .last = last, .old_threads = tracker->threads};
	array_extend(&carry.new_ids, carry.old_threads.count);
	tracker->threads = (thread_notes){0};
	tracker->log.last_id = 0;
	map_for_each (slot, &tracker->processes.by_pid) {
		struct heap_process *entry = slot->value;
		heap_ledger_carry(&entry->ledger, renew_sample, &carry);
		map_deinit(&entry->tids);
	}
	thread_notes_deinit(&carry.old_threads);
	array_deinit(&carry.new_ids);
}
