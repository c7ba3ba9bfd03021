/* The perf events of scripted threads, with rings as perf_event_open(2) lays them out. */
#include "scripted_state.h"

#include "target/arch.h"

#include <check.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <asm/perf_regs.h>
enum { SAMPLED_SP = PERF_REG_X86_SP, SAMPLED_PC = PERF_REG_X86_IP };
#else
enum { SAMPLED_SP = REGISTER_SP, SAMPLED_PC = REGISTER_PC };
#endif

enum { SAMPLED_STACK_WORDS = 32, MOST_RECORD_WORDS = 128 };

static struct event_model *last_opened;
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

/* Each thread has two. */
static struct event_model *event_at(size_t index)
{
	struct thread_model *thread = &scripted.threads[index / 2];
	return index % 2 ? &thread->watch : &thread->clock;
}

static struct event_model *event_of(int fd)
{
	for (size_t i = 0; i < 2 * scripted.thread_count; i++)
		if (event_at(i)->fd == fd)
			return event_at(i);
	return NULL;
}

int kernel_perf_event_open(struct perf_event_attr *event, pid_t tid, int cpu)
{
	/* Events for one CPU, as inherited ones are, are not modelled. */
	errno = EACCES;
	if (cpu >= 0 || allowed == PERF_REFUSED ||
	    (allowed == PERF_USER_ONLY && !event->exclude_kernel))
		return -1;
	struct thread_model *thread = scripted_find(tid);
	errno = ESRCH;
	if (tid != 0 && (!thread || thread->life == ZOMBIE))
		return -1;
	int fd = memfd_create("ring", 0);
	if (event_of(fd))
		event_of(fd)->fd = -1;
	if (thread) {
		last_opened =
			event->config == PERF_COUNT_SW_DUMMY ? &thread->watch : &thread->clock;
		last_opened->thread = thread;
		last_opened->attributes = *event;
		last_opened->fd = fd;
		last_opened->is_enabled = false;
	}
	return fd;
}

/* The recorder closes a ring with munmap, after which a change to one side misses the other. */
static bool is_mapped(const struct event_model *event)
{
	const struct perf_event_mmap_page *theirs = event->recorder_ring;
	unsigned char unused;
	if (!theirs || mincore(event->recorder_ring, 1, &unused) != 0)
		return false;
	uint64_t mark = event->ring->time_zero = (uintptr_t)event;
	return theirs->time_zero == mark;
}

static size_t locked_bytes(void)
{
	size_t bytes = 0;
	for (size_t i = 0; i < 2 * scripted.thread_count; i++)
		bytes += is_mapped(event_at(i)) ? event_at(i)->ring_size : 0;
	return bytes;
}

/* The kernel's side has a mapping of its own, which outlasts the recorder's. */
void *kernel_map_perf_ring(int fd, size_t size)
{
	struct event_model *event = last_opened;
	event->recorder_ring = NULL;
	if (locked_bytes() + size > lockable_bytes) {
		errno = EPERM;
		return NULL;
	}
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	if (event->ring)
		munmap(event->ring, event->ring_size);
	event->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	event->ring_size = size;
	event->ring->data_offset = (uint64_t)getpagesize();
	event->ring->data_size = size - event->ring->data_offset;
	event->is_enabled = !event->attributes.disabled;
	event->shots_left = 0;
	event->counted_nsec = event->period_start_nsec = 0;
	return event->recorder_ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

int scripted_perf_ioctl(int fd, unsigned long request, const void *argument)
{
	struct event_model *event = event_of(fd);
	struct thread_model *thread = event->thread;
	if (request == PERF_EVENT_IOC_PERIOD) {
		thread->public.period_changes++;
		event->attributes.sample_period = *(const uint64_t *)argument;
		thread->public.longest_period_nsec =
			MAX(thread->public.longest_period_nsec, event->attributes.sample_period);
		return 0;
	}
	if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		thread->public.shots_at_once += event->attributes.sample_period == 1;
		event->shots_left = 0;
		return 0;
	}
	thread->public.perf_interrupts++;
	event->shots_left += request == PERF_EVENT_IOC_REFRESH;
	event->is_enabled = request != PERF_EVENT_IOC_DISABLE;
	ck_assert_msg(!event->is_enabled || event->shots_left == 1, "not armed for one sample");
	event->period_start_nsec = event->counted_nsec;
	if (event->is_enabled && thread->life == RUNNING && !thread->is_queued)
		event->ring->lock += 2;
	return 0;
}

ssize_t kernel_read(int fd, void *buffer, size_t size)
{
	ck_assert_uint_eq(size, sizeof(int64_t));
	*(int64_t *)buffer = event_of(fd)->counted_nsec;
	return (ssize_t)size;
}

union record {
	struct perf_event_header header;
	uint64_t words[MOST_RECORD_WORDS];
};

static void write_record(struct perf_event_mmap_page *ring, union record *record, uint32_t type,
			 const uint64_t *end)
{
	size_t size = (size_t)(end - record->words) * sizeof *end;
	record->header = (struct perf_event_header){type, 0, (uint16_t)size};
	char *data = (char *)ring + ring->data_offset;
	if (ring->data_head + size - ring->data_tail <= ring->data_size)
		for (size_t i = 0; i < size; i++)
			data[ring->data_head++ % ring->data_size] = ((char *)record)[i];
}

void scripted_tell_watch(struct thread_model *thread, uint32_t type)
{
	union record record = {.words = {0, (uint64_t)scripted.now_nsec}};
	if (!is_mapped(&thread->watch))
		return;
	write_record(thread->watch.ring, &record, type, record.words + 2);
	thread->public.perf_interrupts++;
}

void thread_remap_code(struct scripted_thread *thread)
{
	const struct event_model *event = &scripted_find(thread->tid)->clock;
	if (!event->is_enabled || !event->attributes.mmap)
		return;
	union record record = {.words = {0, 0, scripted_pc(event->thread), 1}};
	uint64_t *next = record.words + 6; /* past the offset and an empty name */
	if (event->attributes.sample_id_all) {
		*next++ = (uint64_t)thread->tid << 32 | SCRIPTED_PID;
		*next++ = (uint64_t)scripted.now_nsec;
	}
	write_record(event->ring, &record, PERF_RECORD_MMAP, next);
}

bool scripted_has_news(int fd)
{
	const struct perf_event_mmap_page *ring = event_of(fd)->ring;
	return ring->data_head != ring->data_tail;
}

static void write_sample(const struct event_model *event, int64_t time_nsec)
{
	union record record = {.words = {0}};
	uint64_t *next = record.words + 1;
	if (event->attributes.sample_type & PERF_SAMPLE_TID)
		*next++ = (uint64_t)event->thread->public.tid << 32 | SCRIPTED_PID;
	if (event->attributes.sample_type & PERF_SAMPLE_TIME)
		*next++ = (uint64_t)time_nsec;
	*next++ = PERF_SAMPLE_REGS_ABI_64;
	next[SAMPLED_SP] = STACK_POINTER;
	next[SAMPLED_PC] = scripted_pc(event->thread);
	next += __builtin_popcountll(event->attributes.sample_regs_user);
	next[0] = next[SAMPLED_STACK_WORDS + 1] = SAMPLED_STACK_WORDS * sizeof *next;
	write_record(event->ring, &record, PERF_RECORD_SAMPLE, next + SAMPLED_STACK_WORDS + 2);
}

void scripted_take_perf_samples(struct thread_model *thread, int64_t nsec, int64_t switches)
{
	struct event_model *event = &thread->clock;
	int64_t period_nsec = (int64_t)event->attributes.sample_period;
	int64_t end_nsec = event->counted_nsec + nsec;
	if (!event->is_enabled)
		return;
	while (end_nsec - event->period_start_nsec >= period_nsec) {
		event->period_start_nsec += period_nsec;
		if (event->attributes.exclude_kernel && thread->public.is_in_kernel)
			continue;
		write_sample(event, scripted.now_nsec - (end_nsec - event->period_start_nsec));
		if (event->shots_left > 0 && --event->shots_left == 0) {
			event->is_enabled = false;
			event->counted_nsec = event->period_start_nsec;
			return;
		}
	}
	event->counted_nsec = end_nsec;
	thread->public.timed_switches += (unsigned)switches;
}
