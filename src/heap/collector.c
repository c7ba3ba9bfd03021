#include "heap/collector.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>
#include <sys/shm.h>

/* Filling a slot takes nanoseconds: a sender that needs this long was stopped or killed. */
#define UNFINISHED_NSEC (500 * NSEC_PER_MSEC)
/* Larger than any address space, and small enough for a stream's numbers. */
#define SIZE_LIMIT (UINT64_C(1) << 52)

bool collector_init(struct collector *collector, uint64_t interval_bytes, bool follows_children,
		    struct error *error)
{
	int segment = shmget(IPC_PRIVATE, sizeof(struct channel), IPC_CREAT | SHM_NORESERVE | 0600);
	if (segment < 0)
		return error_set_errno(error, "cannot create System V shared memory, which --mode "
					      "heap needs and --memory does not");
	struct channel *channel = shmat(segment, NULL, 0);
	bool attached = channel != (void *)-1 ||
			error_set_errno(error, "cannot map shared memory for --mode heap");
	shmctl(segment, IPC_RMID, NULL);
	if (!attached)
		return false;

	struct random random = random_fresh();
	channel->key = random_next(&random) << 32 | (uint32_t)segment;
	channel->interval_bytes = interval_bytes;
	channel->follows_children = follows_children;
	*collector = (struct collector){.channel = channel, .key = channel->key};
	return true;
}

void collector_stop(struct collector *collector)
{
	struct channel *channel = collector->channel;
	channel->interval_bytes = 0;
	channel->stalled_until = UINT64_MAX;
	eventcount_notify(&channel->progress);
}

void collector_deinit(struct collector *collector)
{
	if (!collector->channel)
		return;
	collector_stop(collector);
	shmdt(collector->channel);
	collector->channel = NULL;
}

static struct channel_slot *slot_of(const struct collector *collector, uint64_t ticket)
{
	return &collector->channel->slots[ticket % CHANNEL_SLOTS];
}

static bool is_finished(const struct collector *collector, uint64_t ticket)
{
	return slot_of(collector, ticket)->stamp == ticket + 1;
}

void collector_wait(struct collector *collector, int64_t deadline_nsec)
{
	cpu_follower_expire(&collector->follower, now_nsec());
	uint32_t state = eventcount_prepare_wait(&collector->channel->work);
	if (!is_finished(collector, collector->tail))
		eventcount_wait(&collector->channel->work, state, deadline_nsec);
}

uint64_t collector_end(const struct collector *collector)
{
	uint64_t queued = collector->channel->head - collector->tail;
	return collector->tail + (queued <= CHANNEL_SLOTS ? queued : 0);
}

uint64_t collector_end_of_process(const struct collector *collector, uint64_t process)
{
	for (uint64_t end = collector_end(collector); end > collector->tail; end--)
		if (is_finished(collector, end - 1) &&
		    slot_of(collector, end - 1)->message.process == process)
			return end;
	return 0;
}

static void advance(struct collector *collector)
{
	collector->blocked_since_nsec = 0;
	collector->channel->tail = ++collector->tail;
	eventcount_notify(&collector->channel->progress);
}

static bool is_sane_extent(struct extent extent)
{
	return extent.size < SIZE_LIMIT && extent.address < UINT64_MAX - 2 * SIZE_LIMIT;
}

static bool is_sane(const struct message *message)
{
	bool allocates = message->kind == MESSAGE_BLOCK || message->kind == MESSAGE_MAP ||
			 message->kind == MESSAGE_REMAP;
	return message->kind < MESSAGE_KIND_COUNT && message->allocator < ALLOCATOR_COUNT &&
	       (pid_t)message->process > 0 && is_sane_extent(message->new) &&
	       is_sane_extent(message->old) && (!allocates || message->new.size > 0) &&
	       (message->sampled ? allocates && message->tid > 0 && message->copy <= NO_THREAD_COPY
				 : message->kind != MESSAGE_BLOCK);
}

static bool copy_message(const struct collector *collector, struct received_message *received)
{
	*received = (struct received_message){
		.message = slot_of(collector, collector->tail)->message, .ticket = collector->tail};
	atomic_signal_fence(memory_order_seq_cst); /* senders can still write the original */
	if (!is_sane(&received->message))
		return false;
	if (!received->message.sampled || received->message.copy == NO_THREAD_COPY)
		return true;

	const struct thread_copy *copy = &collector->channel->copies[received->message.copy];
	received->registers = copy->registers;
	received->stack = copy->stack;
	received->stack_size = copy->stack_size;
	received->was_held = copy->held;
	received->cpu = copy->cpu;
	atomic_signal_fence(memory_order_seq_cst);
	return received->stack_size <= sizeof copy->stack &&
	       registers_has(&received->registers, REGISTER_SP) &&
	       registers_has(&received->registers, REGISTER_PC);
}

static bool is_overdue(struct collector *collector)
{
	if (!collector->blocked_since_nsec)
		collector->blocked_since_nsec = now_nsec();
	return now_nsec() - collector->blocked_since_nsec >= UNFINISHED_NSEC;
}

bool collector_next(struct collector *collector, uint64_t end, bool skip_unfinished,
		    struct received_message *received)
{
	while (collector->tail < end) {
		if (is_finished(collector, collector->tail)) {
			if (copy_message(collector, received))
				return true;
		} else if (!skip_unfinished && !is_overdue(collector)) {
			return false;
		}
		collector->rejected++;
		advance(collector);
	}
	return false;
}

bool collector_holds(const struct collector *collector, const struct received_message *received)
{
	return received->was_held && received->ticket >= collector->channel->stalled_until;
}

void collector_release(struct collector *collector, const struct received_message *received)
{
	if (received->stack)
		collector->channel->copy_owners[received->message.copy] = 0;
	advance(collector);
	if (received->was_held)
		cpu_follower_note_wait(&collector->follower, received->cpu, now_nsec());
}

void collector_set_native(struct collector *collector, uint64_t process, bool native)
{
	_Atomic uint64_t *entry = native_process_entry(collector->channel, process);
	if (native != (*entry == process))
		*entry = native ? process : 0;
}

void collector_forget_process(struct collector *collector, uint64_t process)
{
	collector_set_native(collector, process, false);
	if (collector_end_of_process(collector, process))
		return;
	for (size_t i = 0; i < CHANNEL_THREAD_COPIES; i++)
		atomic_compare_exchange_strong(&collector->channel->copy_owners[i],
					       &(uint64_t){process}, 0);
}

/* The kernel shows a segment's id in place of an inode number. */
bool collector_is_mapped(const struct collector *collector, const char *maps)
{
	static const char name[] = "/SYSV00000000 (deleted)";
	char inode[16];
	snprintf(inode, sizeof inode, " %u ", (uint32_t)collector->key);
	for (const char *at = strstr(maps, inode); at; at = strstr(at + 1, inode)) {
		const char *path = at + strlen(inode);
		if (strncmp(path + strspn(path, " "), name, sizeof name - 1) == 0)
			return true;
	}
	return false;
}

bool collector_has_stalled(const struct collector *collector)
{
	return collector->channel->stalled_until > 0;
}

uint64_t collector_take_drops(struct collector *collector)
{
	uint64_t total = (collector->channel->dropped + collector->rejected) % SIZE_LIMIT;
	uint64_t fresh = total - MIN(total, collector->drops_taken);
	collector->drops_taken += fresh;
	return fresh;
}
