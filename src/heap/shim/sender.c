#include "heap/shim/sender.h"

#include "heap/shim/shim.h"
#include "heap/shim/thread_copy.h"

#include <sched.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* How long sprof may make no progress before it counts as stalled or dead. */
#define STALL_TIMEOUT_NSEC (1000 * NSEC_PER_MSEC)
/* The collector usually answers within this time, and a sleep would double the wait. */
#define SPIN_NSEC (100 * NSEC_PER_USEC)

enum {
	/* The other slots are kept for frees: a lost one would show as a leak. */
	SLOTS_FOR_ALLOCATIONS = CHANNEL_SLOTS / 2,
	/* The collector polls every few milliseconds. A backlog of this size wakes it early. */
	BACKLOG_SLOTS = CHANNEL_SLOTS / 8,
	BACKLOG_COPIES = CHANNEL_THREAD_COPIES / 4,
};

static struct channel *channel;
static bool tried;
static uint32_t pid_namespace;
static _Atomic uint64_t latest_sample = NOT_SENT; /* its ticket */

static void find_pid_namespace(void)
{
	struct stat status;
	pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? (uint32_t)status.st_ino : 0;
}

static uint64_t this_process(void)
{
	return process_key(pid_namespace, getpid());
}

/* Registers this process, or disconnects if it is a child and sprof follows none. */
static void register_process(void)
{
	uint64_t process = this_process(), first = 0;
	if (!atomic_compare_exchange_strong(&channel->first_process, &first, process) &&
	    first != process && !channel->follows_children) {
		channel = NULL;
		return;
	}
	/* The first sample is waited for, so that sprof sees what the process has mapped. */
	atomic_compare_exchange_strong(native_process_entry(channel, process), &process, 0);
	latest_sample = NOT_SENT;
}

void sender_after_fork(void)
{
	KEEP_ERRNO;
	if (!channel)
		return;
	if (getppid() == 0) /* the parent is in another namespace */
		find_pid_namespace();
	register_process();
}

/* Shells replace getenv with one that is not ready this early. */
static const char *find_channel_name(void)
{
	static const char prefix[] = CHANNEL_VARIABLE "=";
	for (char **entry = environ; *entry; entry++)
		if (strncmp(*entry, prefix, sizeof prefix - 1) == 0)
			return *entry + sizeof prefix - 1;
	return NULL;
}

static struct channel *attach(const char *name)
{
	uint64_t key = 0;
	for (; *name; name++)
		key = key * 10 + (uint64_t)(*name - '0');
	int segment = (int)(uint32_t)key;
	struct shmid_ds status;
	if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct channel))
		return NULL;
	struct channel *attached = shmat(segment, NULL, 0);
	if (attached == (void *)-1)
		return NULL;
	if (attached->key == key)
		return attached;
	shmdt(attached);
	return NULL;
}

static void connect_once(void)
{
	if (tried || !environ)
		return;
	KEEP_ERRNO;
	tried = true;
	const char *name = find_channel_name();
	channel = name ? attach(name) : NULL;
	if (!channel)
		return;
	thread_copy_init();
	find_pid_namespace();
	register_process();
	sender_send(&(struct message){.kind = MESSAGE_START});
}

uint64_t sender_interval(void)
{
	connect_once();
	return channel ? channel->interval_bytes : 0;
}

bool sender_may_connect(void)
{
	return !tried;
}

/* Waits for the collector's tail to get this far. Returns false if it has stalled. */
static bool wait_for_tail(uint64_t goal)
{
	int64_t start = now_nsec(), moved_at = start;
	for (uint64_t seen = channel->tail, tail; (tail = channel->tail) < goal; seen = tail) {
		if (tail < channel->stalled_until)
			return false;
		int64_t now = now_nsec();
		if (tail != seen)
			moved_at = now;
		if (now - moved_at >= STALL_TIMEOUT_NSEC) {
			channel->stalled_until = channel->head;
			return false;
		}
		eventcount_notify(&channel->work);
		if (now - start < SPIN_NSEC)
			continue;
		uint32_t state = eventcount_prepare_wait(&channel->progress);
		if (channel->tail == tail)
			eventcount_wait(&channel->progress, state, moved_at + STALL_TIMEOUT_NSEC);
	}
	return true;
}

static uint64_t take_ticket(uint64_t slot_limit)
{
	for (;;) {
		uint64_t tail = channel->tail, head = channel->head;
		if (head - tail < slot_limit) {
			if (atomic_compare_exchange_weak(&channel->head, &head, head + 1))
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
		uint64_t tail = channel->tail;
		for (unsigned index = 0; index < CHANNEL_THREAD_COPIES; index++) {
			_Atomic uint64_t *owner = &channel->copy_owners[index];
			if (!*owner &&
			    atomic_compare_exchange_strong(owner, &(uint64_t){0}, process))
				return index;
		}
		if (tail == channel->head || !wait_for_tail(tail + 1))
			return NO_THREAD_COPY;
	}
}

static uint64_t post(const struct message *message)
{
	bool is_ending = message->kind == MESSAGE_FREE || message->kind == MESSAGE_UNMAP;
	uint64_t ticket = take_ticket(is_ending ? CHANNEL_SLOTS : SLOTS_FOR_ALLOCATIONS);
	if (ticket == NOT_SENT) {
		sender_count_drop();
		return NOT_SENT;
	}
	struct channel_slot *slot = &channel->slots[ticket % CHANNEL_SLOTS];
	slot->message = *message;
	slot->stamp = ticket + 1;
	if (ticket - channel->tail >= BACKLOG_SLOTS)
		eventcount_notify(&channel->work);
	return ticket;
}

/* The copied registers point into this function's frame, so the wait must happen here. */
static uint64_t post_sample(struct message *message)
{
	uint8_t index = message->copy = claim_copy(message->process);
	if (index == NO_THREAD_COPY)
		return post(message);

	struct thread_copy *copy = &channel->copies[index];
	capture_registers(&copy->registers);
	bool is_whole = thread_copy_stack(copy);
	bool is_native = *native_process_entry(channel, message->process) == message->process;
	bool held = !is_whole || !is_native;
	copy->held = held;
	copy->cpu = (uint32_t)sched_getcpu();

	uint64_t ticket = post(message);
	if (ticket == NOT_SENT) {
		channel->copy_owners[index] = 0;
		return NOT_SENT;
	}
	latest_sample = ticket;
	if (held)
		wait_for_tail(ticket + 1);
	else if (index >= BACKLOG_COPIES)
		eventcount_notify(&channel->work);
	return ticket;
}

uint64_t sender_send(struct message *message)
{
	KEEP_ERRNO;
	if (!sender_interval())
		return NOT_SENT;
	message->time_nsec = now_nsec();
	message->process = this_process();
	if (!message->sampled)
		return post(message);
	message->tid = (int32_t)syscall(SYS_gettid);
	return post_sample(message);
}

uint64_t sender_next_ticket(void)
{
	return channel ? channel->head : 0;
}

void sender_count_drop(void)
{
	channel->dropped++;
}

void sender_await(uint64_t ticket)
{
	KEEP_ERRNO;
	if (channel && ticket != NOT_SENT)
		wait_for_tail(ticket + 1);
}

void sender_flush(void)
{
	sender_await(latest_sample);
}
