#include "record/source/waits.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/source/locks.h"
#include "target/child_table.h"
#include "target/wait_names.h"

/* A name that is not final is read again at doubling gaps, from the first to the last of these. */
#define FIRST_RETRY_NSEC NSEC_PER_MSEC
#define LAST_RETRY_NSEC (8 * NSEC_PER_SEC)
/* A shorter wait is not worth a reading of all processes. */
#define LONG_WAIT_NSEC (10 * NSEC_PER_MSEC)

/* Once a process has waited for so many threads and children, a brief wait leaves out the id. */
enum { MOST_IDS = 8 };
#define BRIEF_WAIT_NSEC (250 * NSEC_PER_MSEC)

enum { MOST_RETRIES_A_TICK = 16 };

struct waits_source {
	struct source source;
	struct thread_part thread_part;
	struct process_part process_part;
	struct locks_source *locks;
	struct socket_names sockets;
	struct child_table children;
	thread_list unsettled;
};

struct thread_wait {
	char *name; /* or NULL */
	struct blocked_call call;
	bool is_futex;
	size_t unsettled_place; /* one more than its index there, or 0 */
	int64_t start_nsec;	/* when it was found */
	int64_t retry_nsec;
	int64_t retry_gap_nsec;
};

struct process_waits {
	struct waiting_process process;
	long last_id;
	unsigned ids;
};

extern const struct source_ops waits_source;

struct waits_source *waits_source_of(const struct sampler *sampler)
{
	return (struct waits_source *)sampler_source(sampler, &waits_source);
}

static struct thread_wait *wait_of(const struct waits_source *waits, const struct thread *thread)
{
	return thread_part(thread, waits->thread_part);
}

static void settle(struct waits_source *waits, struct thread_wait *wait)
{
	if (!wait->unsettled_place)
		return;
	wait_of(waits, waits->unsettled.items[waits->unsettled.count - 1])->unsettled_place =
		wait->unsettled_place;
	array_swap_remove(&waits->unsettled, wait->unsettled_place - 1);
	wait->unsettled_place = 0;
}

void waits_forget(struct waits_source *waits, struct thread *thread)
{
	struct thread_wait *wait = wait_of(waits, thread);
	free(TAKE(wait->name));
	settle(waits, wait);
	locks_leave(waits->locks, thread);
}

/* Returns false if the call is no futex wait. */
static bool read_lock(struct waits_source *waits, struct thread *thread, struct wait_name *name)
{
	struct thread_wait *wait = wait_of(waits, thread);
	struct process_memory memory;
	struct lock_context context = lock_context_of(thread, &memory);
	struct lock_identity identity = {0};
	struct waited_lock *lock = &identity.waited;
	if (!waited_lock_identify(lock, &context, thread->files.tid, &wait->call))
		return false;
	wait->is_futex = true;
	if (!lock->of_runtime.kind && lock->futex.may_be_free)
		name->is_final = locks_recall(waits->locks, thread->process, lock) ||
				 wait->retry_gap_nsec > 4 * FIRST_RETRY_NSEC;
	name->text = waited_lock_name(lock, &context);
	if (waited_lock_has_holder(lock))
		locks_join(waits->locks, thread, &identity);
	return true;
}

/* Of several children, any may be the one that ends the wait. */
static pid_t only_child(struct waits_source *waits, const struct thread *thread)
{
	const struct sampler *sampler = waits->source.sampler;
	const struct process *process = thread->process;
	const struct thread_wait *wait = wait_of(waits, thread);
	struct child_table *children = &waits->children;
	if (sampler->config.follows_children)
		return process->children.count == 1 && !process->has_other_children
			       ? process->children.items[0]->pid
			       : 0;
	bool is_worth_it =
		sampler->config.tick_scope == TICK_SNAPSHOT ||
		(wait->retry_gap_nsec > LONG_WAIT_NSEC && sampler->now_nsec >= children->due_nsec);
	if (children->read_nsec < wait->start_nsec && is_worth_it)
		child_table_read(children);
	return children->read_nsec >= wait->start_nsec
		       ? child_table_only_child(children, process->pid)
		       : 0;
}

static struct wait_name read_whole_name(struct waits_source *waits, struct thread *thread)
{
	const struct blocked_call *call = &wait_of(waits, thread)->call;
	struct wait_name name = {.is_final = true};
	if (read_lock(waits, thread, &name))
		return name;

	struct process_memory memory = process_memory_of(thread->files.tid);
	struct waited_object object = waited_object_of(&memory.memory, call);
	struct waiting_process *process =
		&((struct process_waits *)process_part(thread->process, waits->process_part))
			 ->process;
	process->pid = thread->process->pid;
	if (object.kind == WAITED_CHILD && wait_needs_only_child(&object, process))
		process->only_child = only_child(waits, thread);
	struct lock_identity lock = {.is_file = true};
	if (object.kind == WAITED_FILE_LOCK &&
	    file_lock_of_call(&lock.file, &memory.memory, process->pid, thread->files.tid, call))
		locks_join(waits->locks, thread, &lock);
	return wait_name_of(&object, process, thread->files.tid, &waits->sockets);
}

/* Each of a build's thousands of children would be a row of its own. */
static struct wait_name read_name(struct waits_source *waits, struct thread *thread)
{
	const struct sampler *sampler = waits->source.sampler;
	struct process_waits *process = process_part(thread->process, waits->process_part);
	struct wait_name name = read_whole_name(waits, thread);
	if (!name.text || !(starts_with(name.text, "thread ") || starts_with(name.text, "child ")))
		return name;
	char *space = strchr(name.text, ' '), *rest;
	long id = strtol(space, &rest, 10);
	process->ids += id != process->last_id;
	process->last_id = id;
	if (process->ids > MOST_IDS && sampler->config.tick_scope != TICK_SNAPSHOT &&
	    sampler->now_nsec - wait_of(waits, thread)->start_nsec < BRIEF_WAIT_NSEC) {
		memmove(space, rest, strlen(rest) + 1);
		name.is_final = false;
	}
	return name;
}

void waits_read(struct waits_source *waits, struct thread *thread, const struct blocked_call *call)
{
	const struct sampler *sampler = waits->source.sampler;
	struct thread_wait *wait = wait_of(waits, thread);
	if (!sampler->config.finds_waits)
		return;
	waits_forget(waits, thread);
	*wait = (struct thread_wait){.call = *call,
				     .start_nsec = sampler->now_nsec,
				     .retry_nsec = sampler->now_nsec + 1,
				     .retry_gap_nsec = FIRST_RETRY_NSEC};
	struct wait_name name = read_name(waits, thread);
	wait->name = name.text;
	if (!name.is_final) {
		array_push(&waits->unsettled, thread);
		wait->unsettled_place = waits->unsettled.count;
	}
}

const struct raw_stack *waits_label(const struct waits_source *waits, const struct thread *thread,
				    const struct raw_stack *stack)
{
	return stack_table_waiting(&waits->source.sampler->buffer.stacks, stack,
				   wait_of(waits, thread)->name);
}

bool waits_invalidate_doubtful_locks(struct waits_source *waits)
{
	bool has_any = false;
	array_for_each (thread, &waits->unsettled) {
		if (wait_of(waits, *thread)->is_futex) {
			thread_account_invalidate(sampler_account(waits->source.sampler, *thread));
			has_any = true;
		}
	}
	return has_any;
}

/* The new name holds for all of the wait that has yet to be attributed. */
static void read_again(struct waits_source *waits, struct thread *thread)
{
	struct sampler *sampler = waits->source.sampler;
	struct thread_account *account = sampler_account(sampler, thread);
	struct thread_wait *wait = wait_of(waits, thread);
	wait->retry_nsec = sampler->now_nsec + wait->retry_gap_nsec;
	wait->retry_gap_nsec *= 2;
	if (!thread_account_waits(account) || !sampler_prepare(sampler, thread)) {
		settle(waits, wait);
		return;
	}
	struct wait_name name = read_name(waits, thread);
	if (!sampler_has_not_run(sampler, thread)) {
		free(name.text);
		waits_forget(waits, thread);
		return;
	}
	free(wait->name);
	wait->name = name.text;
	thread_account_relabel_wait(account,
				    waits_label(waits, thread, account->latest.activity.stack));
	if (name.is_final || wait->retry_gap_nsec > LAST_RETRY_NSEC)
		settle(waits, wait);
}

static void retry_due_names(struct waits_source *waits)
{
	int retries = 0;
	for (size_t i = waits->unsettled.count; i-- > 0 && retries < MOST_RETRIES_A_TICK;) {
		struct thread *thread = waits->unsettled.items[i];
		if (wait_of(waits, thread)->retry_nsec <= waits->source.sampler->now_nsec) {
			read_again(waits, thread);
			retries++;
		}
	}
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	retry_due_names((struct waits_source *)source);
}

/* There may be no ticks while all threads wait. */
static void refresh(struct source *source, struct process *process)
{
	(void)process;
	retry_due_names((struct waits_source *)source);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == THREAD_REMOVED)
		waits_forget((struct waits_source *)source, event->thread);
}

static void init(struct source *source)
{
	struct waits_source *waits = (struct waits_source *)source;
	struct process_table *table = &source->sampler->table;
	waits->thread_part = process_table_add_thread_part(table, sizeof(struct thread_wait));
	waits->process_part = process_table_add_process_part(table, sizeof(struct process_waits));
	waits->locks = locks_source_of(source->sampler);
	waits->sockets.never_pauses = source->sampler->config.tick_scope == TICK_SNAPSHOT;
}

static void deinit(struct source *source)
{
	struct waits_source *waits = (struct waits_source *)source;
	socket_names_deinit(&waits->sockets);
	child_table_deinit(&waits->children);
	array_deinit(&waits->unsettled);
}

const struct source_ops waits_source = {
	.size = sizeof(struct waits_source),
	.init = init,
	.tick = tick,
	.refresh = refresh,
	.handle_event = handle_event,
	.deinit = deinit,
};
