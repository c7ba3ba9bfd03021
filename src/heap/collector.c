#include "heap/collector.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>
#include <sys/shm.h>

/* Filling a slot takes nanoseconds: a sender that needs this long was stopped or killed. */
#define UNFINISHED_NSEC (500 * NSEC_PER_MSEC)
/* More than any address space holds, and within what a stream's numbers can say. */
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

void collector_deinit(struct collector *collector)
{
	struct channel *channel = collector->channel;
	if (!channel)
		return;
	channel->interval_bytes = 0;
	channel->stalled_until = UINT64_MAX;
	doorbell_ring(&channel->progress);
	shmdt(channel);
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
	companion_review(&collector->companion, now_nsec());
	uint32_t state = doorbell_listen(&collector->channel->work);
	if (!is_finished(collector, collector->tail))
		doorbell_wait(&collector->channel->work, state, deadline_nsec);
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
	doorbell_ring(&collector->channel->progress);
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
	       (message->sampled ? allocates && message->tid > 0 && message->snapshot <= NO_SNAPSHOT
				 : message->kind != MESSAGE_BLOCK);
}

static bool copy_message(const struct collector *collector, struct arrival *arrival)
{
	*arrival = (struct arrival){.message = slot_of(collector, collector->tail)->message,
				    .ticket = collector->tail};
	atomic_signal_fence(memory_order_seq_cst); /* check the copy, not what may yet change */
	if (!is_sane(&arrival->message))
		return false;
	if (!arrival->message.sampled || arrival->message.snapshot == NO_SNAPSHOT)
		return true;

	const struct snapshot *snapshot = &collector->channel->snapshots[arrival->message.snapshot];
	arrival->registers = snapshot->registers;
	arrival->stack = snapshot->stack;
	arrival->stack_size = snapshot->stack_size;
	arrival->was_held = snapshot->held;
	arrival->cpu = snapshot->cpu;
	atomic_signal_fence(memory_order_seq_cst);
	return arrival->stack_size <= sizeof snapshot->stack &&
	       registers_has(&arrival->registers, REGISTER_SP) &&
	       registers_has(&arrival->registers, REGISTER_PC);
}

static bool is_overdue(struct collector *collector)
{
	if (!collector->blocked_since_nsec)
		collector->blocked_since_nsec = now_nsec();
	return now_nsec() - collector->blocked_since_nsec >= UNFINISHED_NSEC;
}

bool collector_next(struct collector *collector, uint64_t end, bool hurry, struct arrival *arrival)
{
	while (collector->tail < end) {
		if (is_finished(collector, collector->tail)) {
			if (copy_message(collector, arrival))
				return true;
		} else if (!hurry && !is_overdue(collector)) {
			return false;
		}
		collector->rejected++;
		advance(collector);
	}
	return false;
}

bool collector_holds(const struct collector *collector, const struct arrival *arrival)
{
	return arrival->was_held && arrival->ticket >= collector->channel->stalled_until;
}

void collector_release(struct collector *collector, const struct arrival *arrival)
{
	if (arrival->stack)
		collector->channel->snapshot_owners[arrival->message.snapshot] = 0;
	advance(collector);
	if (arrival->was_held)
		companion_note_wait(&collector->companion, arrival->cpu, now_nsec());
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
	for (size_t i = 0; i < CHANNEL_SNAPSHOTS; i++)
		atomic_compare_exchange_strong(&collector->channel->snapshot_owners[i],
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
