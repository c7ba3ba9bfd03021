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

int kernel_perf_event_open(struct perf_event_attr *event, pid_t tid)
{
	last_opened = scripted_find(tid);
	if (last_opened)
		last_opened->event = *event;
	errno = ESRCH;
	return last_opened || tid == 0 ? memfd_create("ring", 0) : -1;
}

/* The kernel's side has a mapping of its own, which outlasts the recorder's. */
void *kernel_map_perf_ring(int fd, size_t size)
{
	struct thread_model *thread = last_opened;
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	if (thread->ring)
		munmap(thread->ring, thread->ring_size);
	thread->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	thread->ring_size = size;
	thread->ring->data_offset = (uint64_t)getpagesize();
	thread->ring->data_size = size - thread->ring->data_offset;
	thread->sampled_cpu_nsec = thread->cpu_nsec;
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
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

void scripted_take_perf_samples(struct thread_model *thread)
{
	int64_t period_nsec = (int64_t)thread->event.sample_period;
	while (thread->ring && thread->cpu_nsec - thread->sampled_cpu_nsec >= period_nsec) {
		thread->sampled_cpu_nsec += period_nsec;
		write_sample(thread,
			     scripted.now_nsec - (thread->cpu_nsec - thread->sampled_cpu_nsec));
	}
}
