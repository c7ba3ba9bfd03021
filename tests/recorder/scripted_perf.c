/* A task-clock event for each scripted thread, with its ring as perf_event_open(2) lays it out. */
#include "scripted_state.h"

#include "target/arch.h"

#include <check.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <asm/perf_regs.h>
enum { SAMPLED_SP = PERF_REG_X86_SP, SAMPLED_PC = PERF_REG_X86_IP };
#else
enum { SAMPLED_SP = REGISTER_SP, SAMPLED_PC = REGISTER_PC };
#endif

enum { SAMPLED_STACK_WORDS = 32, MOST_RECORD_WORDS = 128 };

static struct thread_model *last_opened;
static enum perf_access allowed;
static size_t lockable_bytes = SIZE_MAX;

void allow_perf(enum perf_access access)
{
	allowed = access;
}

void limit_locked_memory(size_t bytes)
{
	lockable_bytes = bytes;
}

static struct thread_model *owner_of(int fd)
{
	for (size_t i = 0; i < scripted.thread_count; i++)
		if (scripted.threads[i].event_fd == fd)
			return &scripted.threads[i];
	return NULL;
}

int kernel_perf_event_open(struct perf_event_attr *event, pid_t tid)
{
	errno = EACCES;
	if (allowed == PERF_REFUSED || (allowed == PERF_USER_ONLY && !event->exclude_kernel))
		return -1;
	struct thread_model *thread = last_opened = scripted_find(tid);
	errno = ESRCH;
	if (tid != 0 && (!thread || thread->life == ZOMBIE))
		return -1;
	int fd = memfd_create("ring", 0);
	if (owner_of(fd))
		owner_of(fd)->event_fd = -1;
	if (thread) {
		thread->event = *event;
		thread->event_fd = fd;
		thread->is_sampled = false;
	}
	return fd;
}

/* The recorder closes a ring with munmap, after which a change to one side misses the other. */
static bool is_mapped(const struct thread_model *thread)
{
	const struct perf_event_mmap_page *theirs = thread->recorder_ring;
	unsigned char unused;
	if (!theirs || mincore(thread->recorder_ring, 1, &unused) != 0)
		return false;
	uint64_t mark = thread->ring->time_zero = (uintptr_t)thread;
	return theirs->time_zero == mark;
}

static size_t locked_bytes(void)
{
	size_t bytes = 0;
	for (size_t i = 0; i < scripted.thread_count; i++)
		bytes += is_mapped(&scripted.threads[i]) ? scripted.threads[i].ring_size : 0;
	return bytes;
}

/* The kernel's side has a mapping of its own, which outlasts the recorder's. */
void *kernel_map_perf_ring(int fd, size_t size)
{
	struct thread_model *thread = last_opened;
	thread->recorder_ring = NULL;
	if (locked_bytes() + size > lockable_bytes) {
		errno = EPERM;
		return NULL;
	}
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	if (thread->ring)
		munmap(thread->ring, thread->ring_size);
	thread->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	thread->ring_size = size;
	thread->ring->data_offset = (uint64_t)getpagesize();
	thread->ring->data_size = size - thread->ring->data_offset;
	thread->is_sampled = !thread->event.disabled;
	thread->shots_left = 0;
	thread->counted_nsec = thread->period_start_nsec = 0;
	return thread->recorder_ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

int scripted_perf_ioctl(int fd, unsigned long request)
{
	struct thread_model *thread = owner_of(fd);
	thread->public.perf_interrupts++;
	thread->shots_left += request == PERF_EVENT_IOC_REFRESH;
	thread->is_sampled = request != PERF_EVENT_IOC_DISABLE;
	ck_assert_msg(!thread->is_sampled || thread->shots_left == 1, "not armed for one sample");
	thread->period_start_nsec = thread->counted_nsec;
	if (thread->is_sampled && thread->life == RUNNING && !thread->is_queued)
		thread->ring->lock += 2;
	return 0;
}

ssize_t kernel_read(int fd, void *buffer, size_t size)
{
	ck_assert_uint_eq(size, sizeof(int64_t));
	*(int64_t *)buffer = owner_of(fd)->counted_nsec;
	return (ssize_t)size;
}

static void write_sample(const struct thread_model *thread, int64_t time_nsec)
{
	union {
		struct perf_event_header header;
		uint64_t words[MOST_RECORD_WORDS];
	} record = {.words = {0}};
	uint64_t *next = record.words + 1;
	if (thread->event.sample_type & PERF_SAMPLE_TID)
		*next++ = (uint64_t)thread->public.tid << 32 | SCRIPTED_PID;
	if (thread->event.sample_type & PERF_SAMPLE_TIME)
		*next++ = (uint64_t)time_nsec;
	*next++ = PERF_SAMPLE_REGS_ABI_64;
	next[SAMPLED_SP] = STACK_POINTER;
	next[SAMPLED_PC] = scripted_pc(thread);
	next += __builtin_popcountll(thread->event.sample_regs_user);
	next[0] = next[SAMPLED_STACK_WORDS + 1] = SAMPLED_STACK_WORDS * sizeof *next;
	next += SAMPLED_STACK_WORDS + 2;
	size_t size = (size_t)(next - record.words) * sizeof *next;
	record.header = (struct perf_event_header){PERF_RECORD_SAMPLE, 0, (uint16_t)size};

	struct perf_event_mmap_page *ring = thread->ring;
	char *data = (char *)ring + ring->data_offset;
	if (ring->data_head + size - ring->data_tail <= ring->data_size)
		for (size_t i = 0; i < size; i++)
			data[ring->data_head++ % ring->data_size] = ((char *)&record)[i];
}

void scripted_take_perf_samples(struct thread_model *thread, int64_t nsec, int64_t switches)
{
	int64_t period_nsec = (int64_t)thread->event.sample_period;
	int64_t end_nsec = thread->counted_nsec + nsec;
	if (!thread->is_sampled)
		return;
	while (end_nsec - thread->period_start_nsec >= period_nsec) {
		thread->period_start_nsec += period_nsec;
		if (thread->event.exclude_kernel && thread->public.is_in_kernel)
			continue;
		write_sample(thread, scripted.now_nsec - (end_nsec - thread->period_start_nsec));
		if (thread->shots_left > 0 && --thread->shots_left == 0) {
			thread->is_sampled = false;
			thread->counted_nsec = thread->period_start_nsec;
			return;
		}
	}
	thread->counted_nsec = end_nsec;
	thread->public.timed_switches += (unsigned)switches;
}
