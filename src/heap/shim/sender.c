#include "heap/shim/sender.h"

#include "heap/shim/system.h"
#include "heap/shim/thread_copy.h"

#include <sched.h>

/* The collector usually answers within this time, and a sleep would double the wait. */
#define SPIN_NSEC (100 * NSEC_PER_USEC)

enum {
	/* The other slots are kept for frees: a lost one would show as a leak. */
	SLOTS_FOR_ALLOCATIONS = CHANNEL_SLOTS / 2,
	/* The collector polls every few milliseconds. A backlog of this size wakes it early. */
	BACKLOG_SLOTS = CHANNEL_SLOTS / 8,
	BACKLOG_COPIES = CHANNEL_THREAD_COPIES / 4,
};

struct channel *sender_channel;
static _Atomic uint64_t latest_sample; /* its ticket */

static uint64_t this_process(void)
{
	return process_key(hooks.process.pid_namespace, getpid());
}

/* The first sample is waited for, so that sprof sees what the process has mapped. */
void sender_join(struct channel *channel)
{
	uint64_t process = this_process();
	atomic_compare_exchange_strong(&channel->first_process, &(uint64_t){0}, process);
	atomic_compare_exchange_strong(native_process_entry(channel, process), &process, 0);
	latest_sample = NOT_SENT;
	sender_channel = channel;
}

bool sender_is_recorded(void)
{
	return sender_interval() && (sender_channel->follows_children ||
				     sender_channel->first_process == this_process());
}

uint64_t sender_interval(void)
{
	connection_check();
	return sender_channel ? sender_channel->interval_bytes : 0;
}

/* Waits for the collector's tail to get this far. Returns false if it has stalled. */
static bool wait_for_tail(uint64_t goal)
{
	int64_t start = now_nsec(), moved_at = start;
	for (uint64_t seen = sender_channel->tail, tail; (tail = sender_channel->tail) < goal;
	     seen = tail) {
		if (tail < sender_channel->stalled_until)
			return false;
		int64_t now = now_nsec();
		if (tail != seen)
			moved_at = now;
		if (now - moved_at >= sender_channel->patience_nsec) {
			sender_channel->stalled_until = sender_channel->head;
			return false;
		}
		eventcount_notify(&sender_channel->work);
		if (now - start < SPIN_NSEC)
			continue;
		uint32_t state = eventcount_prepare_wait(&sender_channel->progress);
		if (sender_channel->tail == tail)
			eventcount_wait(&sender_channel->progress, state,
					moved_at + sender_channel->patience_nsec);
	}
	return true;
}

static uint64_t take_ticket(uint64_t slot_limit)
{
	for (;;) {
		uint64_t tail = sender_channel->tail, head = sender_channel->head;
		if (head - tail < slot_limit) {
			if (atomic_compare_exchange_weak(&sender_channel->head, &head, head + 1))
				return head;
		} else if (head < tail || !wait_for_tail(tail + 1)) {
			return NOT_SENT;
		}
	}
}

/* Claims the lowest free thread copy, so that the pages of most stay untouched. */
static uint8_t claim_copy(uint64_t process)
{
	for (;;) {
		uint64_t tail = sender_channel->tail;
		for (unsigned index = 0; index < CHANNEL_THREAD_COPIES; index++) {
			_Atomic uint64_t *owner = &sender_channel->copy_owners[index];
			if (!*owner &&
			    atomic_compare_exchange_strong(owner, &(uint64_t){0}, process))
				return index;
		}
		if (tail == sender_channel->head || !wait_for_tail(tail + 1))
			return NO_THREAD_COPY;
	}
}

static uint64_t post(const struct message *message)
{
	bool is_ending = message->kind == MESSAGE_FREE || message->kind == MESSAGE_UNMAP ||
			 message->kind == MESSAGE_DECOMMIT;
	uint64_t ticket = take_ticket(is_ending ? CHANNEL_SLOTS : SLOTS_FOR_ALLOCATIONS);
	if (ticket == NOT_SENT) {
		sender_count_drop();
		return NOT_SENT;
	}
	struct channel_slot *slot = &sender_channel->slots[ticket % CHANNEL_SLOTS];
	slot->message = *message;
	slot->stamp = ticket + 1;
	if (ticket - sender_channel->tail >= BACKLOG_SLOTS)
		eventcount_notify(&sender_channel->work);
	return ticket;
}

/* The copied registers point into this function's frame, so the wait must happen here. */
static uint64_t post_sample(struct message *message)
{
	uint8_t index = message->copy = claim_copy(message->process);
	if (index == NO_THREAD_COPY)
		return post(message);

	struct thread_copy *copy = &sender_channel->copies[index];
	capture_registers(&copy->registers);
	bool is_whole = thread_copy_stack(copy, (pid_t)message->process, message->tid);
	bool is_native =
		*native_process_entry(sender_channel, message->process) == message->process;
	bool held = !is_whole || !is_native;
	copy->held = held;
	copy->cpu = (uint32_t)sched_getcpu();

	uint64_t ticket = post(message);
	if (ticket == NOT_SENT) {
		sender_channel->copy_owners[index] = 0;
		return NOT_SENT;
	}
	latest_sample = ticket;
	if (held)
		wait_for_tail(ticket + 1);
	else if (index >= BACKLOG_COPIES)
		eventcount_notify(&sender_channel->work);
	return ticket;
}

/* The flag is probed and not read, since the interpreter's library may have been unloaded. */
static bool interpreter_is_in_shutdown(void)
{
	uint64_t flag = hooks.objects.found.shutdown_flag;
	return flag && probe_word(flag) == -EAGAIN;
}

uint64_t sender_send(struct message *message)
{
	KEEP_ERRNO;
	if (!sender_is_recorded())
		return NOT_SENT;
	message->key = sender_channel->key;
	message->hooks = (uintptr_t)&hooks;
	message->in_shutdown = interpreter_is_in_shutdown();
	message->time_nsec = now_nsec();
	message->process = this_process();
	if (!message->sampled)
		return post(message);
	message->tid = (int32_t)syscall(SYS_gettid);
	message->copy = NO_THREAD_COPY;
	return message->allocator == ALLOCATOR_PYTHON_REUSE ? post(message) : post_sample(message);
}

uint64_t sender_next_ticket(void)
{
	return sender_channel ? sender_channel->head : 0;
}

void sender_count_drop(void)
{
	if (sender_channel)
		sender_channel->dropped++;
}

void sender_await(uint64_t ticket)
{
	KEEP_ERRNO;
	if (sender_channel && ticket != NOT_SENT)
		wait_for_tail(ticket + 1);
}

void sender_flush(void)
{
	sender_await(latest_sample);
}
