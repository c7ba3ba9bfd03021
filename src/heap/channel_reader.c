#include "heap/channel_reader.h"

#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Filling a slot takes nanoseconds: a sender that needs this long was stopped or killed. */
#define UNFINISHED_NSEC (500 * NSEC_PER_MSEC)
/* Larger than any address space, and small enough for a stream's numbers. */
#define SIZE_LIMIT (UINT64_C(1) << 52)

/*
 * Tickets start at the time, and so above those of any earlier channel. A shim still has the blocks
 * that it sampled for one, and their frees must match nothing.
 */
void reader_init(struct channel_reader *reader, struct channel *channel, uint64_t key,
		 const struct channel_settings *settings)
{
	*reader = (struct channel_reader){
		.channel = channel, .key = key, .tail = (uint64_t)now_nsec()};
	channel->key = key;
	channel->interval_bytes = settings->interval_bytes;
	channel->follows_children = settings->follows_children;
	channel->patience_nsec = settings->patience_nsec;
	channel->head = channel->tail = reader->tail;
}

void reader_stop(struct channel_reader *reader)
{
	struct channel *channel = reader->channel;
	channel->interval_bytes = 0;
	channel->stalled_until = UINT64_MAX;
	eventcount_notify(&channel->progress);
}

/* A process may keep the channel mapped for good, so the memory of its queue is given back. */
void reader_deinit(struct channel_reader *reader)
{
	size_t kept = roundup(offsetof(struct channel, slots), (size_t)getpagesize());
	reader_stop(reader);
	madvise((char *)reader->channel + kept, sizeof(struct channel) - kept, MADV_REMOVE);
	munmap(reader->channel, sizeof(struct channel));
}

static struct channel_slot *slot_of(const struct channel_reader *reader, uint64_t ticket)
{
	return &reader->channel->slots[ticket % CHANNEL_SLOTS];
}

static bool is_finished(const struct channel_reader *reader, uint64_t ticket)
{
	return slot_of(reader, ticket)->stamp == ticket + 1;
}

bool reader_has_message(const struct channel_reader *reader)
{
	return is_finished(reader, reader->tail);
}

uint64_t reader_end(const struct channel_reader *reader)
{
	uint64_t queued = reader->channel->head - reader->tail;
	return reader->tail + (queued <= CHANNEL_SLOTS ? queued : 0);
}

uint64_t reader_end_of_process(const struct channel_reader *reader, uint64_t process)
{
	for (uint64_t end = reader_end(reader); end > reader->tail; end--)
		if (is_finished(reader, end - 1) &&
		    slot_of(reader, end - 1)->message.process == process)
			return end;
	return 0;
}

static void advance(struct channel_reader *reader)
{
	reader->blocked_since_nsec = 0;
	reader->channel->tail = ++reader->tail;
	eventcount_notify(&reader->channel->progress);
}

static bool is_sane_extent(struct extent extent)
{
	return extent.size < SIZE_LIMIT && extent.address < UINT64_MAX - 2 * SIZE_LIMIT;
}

static bool is_sane(const struct message *message)
{
	bool allocates = message->kind == MESSAGE_BLOCK || message->kind == MESSAGE_MAP ||
			 message->kind == MESSAGE_REMAP || message->kind == MESSAGE_COMMIT;
	return message->kind < MESSAGE_KIND_COUNT && message->allocator < ALLOCATOR_COUNT &&
	       (pid_t)message->process > 0 && is_sane_extent(message->new) &&
	       is_sane_extent(message->old) &&
	       (message->new.size > 0 || (!allocates && message->kind != MESSAGE_RESERVE)) &&
	       (message->sampled ? allocates && message->tid > 0 && message->copy <= NO_THREAD_COPY
				 : message->kind != MESSAGE_BLOCK);
}

static bool copy_message(const struct channel_reader *reader, struct received_message *received)
{
	*received = (struct received_message){.message = slot_of(reader, reader->tail)->message,
					      .ticket = reader->tail};
	atomic_signal_fence(memory_order_seq_cst); /* senders can still write the original */
	if (received->message.key != reader->key || !is_sane(&received->message))
		return false;
	if (!received->message.sampled || received->message.copy == NO_THREAD_COPY)
		return true;

	const struct thread_copy *copy = &reader->channel->copies[received->message.copy];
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

static bool is_overdue(struct channel_reader *reader)
{
	if (!reader->blocked_since_nsec)
		reader->blocked_since_nsec = now_nsec();
	return now_nsec() - reader->blocked_since_nsec >= UNFINISHED_NSEC;
}

bool reader_next(struct channel_reader *reader, uint64_t end, bool skip_unfinished,
		 struct received_message *received)
{
	while (reader->tail < end) {
		if (is_finished(reader, reader->tail)) {
			if (copy_message(reader, received))
				return true;
		} else if (!skip_unfinished && !is_overdue(reader)) {
			return false;
		}
		reader->rejected++;
		advance(reader);
	}
	return false;
}

bool reader_holds(const struct channel_reader *reader, const struct received_message *received)
{
	return received->was_held && received->ticket >= reader->channel->stalled_until;
}

void reader_release(struct channel_reader *reader, const struct received_message *received)
{
	if (received->stack)
		reader->channel->copy_owners[received->message.copy] = 0;
	advance(reader);
}

void reader_set_native(struct channel_reader *reader, uint64_t process, bool native)
{
	_Atomic uint64_t *entry = native_process_entry(reader->channel, process);
	if (native != (*entry == process))
		*entry = native ? process : 0;
}

void reader_forget_process(struct channel_reader *reader, uint64_t process)
{
	reader_set_native(reader, process, false);
	if (reader_end_of_process(reader, process))
		return;
	for (size_t i = 0; i < CHANNEL_THREAD_COPIES; i++)
		atomic_compare_exchange_strong(&reader->channel->copy_owners[i],
					       &(uint64_t){process}, 0);
}

bool reader_is_mapped(const struct channel_reader *reader, const char *maps)
{
	char inode[24];
	snprintf(inode, sizeof inode, " %" PRIu64 " ", reader->inode);
	for (const char *at = strstr(maps, inode); at; at = strstr(at + 1, inode)) {
		const char *path = at + strlen(inode);
		if (starts_with(path + strspn(path, " "), reader->path))
			return true;
	}
	return false;
}

bool reader_has_stalled(const struct channel_reader *reader)
{
	return reader->channel->stalled_until > 0;
}

uint64_t reader_take_drops(struct channel_reader *reader)
{
	uint64_t total = (reader->channel->dropped + reader->rejected) % SIZE_LIMIT;
	uint64_t fresh = total - MIN(total, reader->drops_taken);
	reader->drops_taken += fresh;
	return fresh;
}
