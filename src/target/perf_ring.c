#include "target/perf_ring.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/arch.h"
#include "target/procfs.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

enum { SAMPLES_A_RING = 16, FEWEST_SAMPLES_A_RING = 2 };

/* Tries with the kernel's time first, which only a privileged user may have. */
static int open_event(pid_t tid, int64_t period_nsec, uint32_t stack_bytes, bool *sees_kernel)
{
	struct perf_event_attr event = {
		.size = sizeof event,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = (uint64_t)period_nsec,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = arch_perf_register_mask,
		.sample_stack_user = stack_bytes,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		/* Nobody waits on the ring, and each wake-up would interrupt the thread again. */
		.watermark = true,
		.wakeup_watermark = UINT32_MAX,
	};
	int fd = kernel_perf_event_open(&event, tid);
	*sees_kernel = fd >= 0;
	if (fd >= 0 || (errno != EACCES && errno != EPERM))
		return fd;
	event.exclude_kernel = true;
	return kernel_perf_event_open(&event, tid);
}

bool perf_ring_allowed(struct error *error)
{
	bool sees_kernel;
	AUTO_CLOSE int fd = open_event(0, NSEC_PER_SEC, PERF_MOST_STACK_BYTES, &sees_kernel);
	if (fd >= 0)
		return true;

	int failure = errno;
	AUTO_FREE char *setting = procfs_read(NULL, "sys/kernel/perf_event_paranoid");
	if (!setting)
		return error_set(error, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
	long level = strtol(setting, NULL, 10);
	if (level > 2)
		return error_set(
			error,
			"kernel.perf_event_paranoid is %ld, which refuses perf events; set "
			"it to 2 or less, or use sudo",
			level);
	return error_set(error,
			 "perf_event_open failed (%s) although kernel.perf_event_paranoid is %ld; "
			 "allow it in the seccomp filter or security module, as with CAP_PERFMON",
			 strerror(failure), level);
}

bool perf_ring_init(struct perf_ring *ring, pid_t tid, int64_t period_nsec, uint32_t stack_bytes)
{
	*ring = (struct perf_ring){0};
	/* The mapping keeps the event alive, so a ring costs no descriptor. */
	AUTO_CLOSE int fd = open_event(tid, period_nsec, stack_bytes, &ring->sees_kernel);
	if (fd < 0)
		return false;

	size_t page_size = (size_t)getpagesize(), size = page_size;
	while (size < (size_t)stack_bytes * SAMPLES_A_RING)
		size *= 2;
	/* Rings are locked memory, of which a user has only so much. */
	for (; size >= MAX((size_t)stack_bytes * FEWEST_SAMPLES_A_RING, page_size); size /= 2) {
		void *map = kernel_map_perf_ring(fd, page_size + size);
		if (map) {
			ring->map = map;
			ring->map_size = page_size + size;
			return true;
		}
	}
	return false;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->map)
		munmap(TAKE(ring->map), ring->map_size);
	array_deinit(&ring->unwrapped);
}

static const struct perf_event_header *next_record(struct perf_ring *ring)
{
	/* Only now is the previous record given back, since its stack was read in place. */
	struct perf_event_mmap_page *control = ring->map;
	__atomic_store_n(&control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (ring->tail == __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE))
		return NULL;

	const char *data = (const char *)ring->map + control->data_offset;
	size_t offset = ring->tail % control->data_size, before_end = control->data_size - offset;
	const struct perf_event_header *header = (const void *)(data + offset);
	ring->tail += header->size;
	if (header->size <= before_end)
		return header;

	array_extend(&ring->unwrapped, header->size);
	memcpy(ring->unwrapped.items, header, before_end);
	memcpy(ring->unwrapped.items + before_end, data, header->size - before_end);
	return (const void *)ring->unwrapped.items;
}

/*
 * The body is: pid and tid, time, ABI, registers, room for the stack, the stack, and how much of
 * that is filled (perf_output_sample).
 */
static void decode_sample(const uint64_t *body, struct perf_sample *sample)
{
	uint32_t ids[2];
	memcpy(ids, body++, sizeof ids);
	*sample = (struct perf_sample){.tid = (pid_t)ids[1], .time_nsec = (int64_t)*body++};
	if (*body++ != PERF_SAMPLE_REGS_ABI_64)
		return;
	arch_decode_perf_registers(body, &sample->registers);
	body += __builtin_popcountll(arch_perf_register_mask);
	uint64_t room = *body++;
	sample->stack = body;
	sample->stack_size = room > 0 ? body[room / sizeof *body] : 0;
}

bool perf_ring_next(struct perf_ring *ring, struct perf_sample *sample)
{
	for (const struct perf_event_header *header; (header = next_record(ring));) {
		const uint64_t *body = (const uint64_t *)(header + 1);
		if (header->type == PERF_RECORD_LOST)
			ring->lost += body[1];
		if (header->type == PERF_RECORD_SAMPLE) {
			decode_sample(body, sample);
			return true;
		}
	}
	return false;
}

uint64_t perf_ring_take_lost(struct perf_ring *ring)
{
	uint64_t lost = ring->lost;
	ring->lost = 0;
	return lost;
}
