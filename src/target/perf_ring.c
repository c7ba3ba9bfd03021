#include "target/perf_ring.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/arch.h"
#include "target/procfs.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { SAMPLES_A_RING = 8, LEAST_PERIODIC_BYTES = 128 * 1024 };

static int open_watch(pid_t tid)
{
	struct perf_event_attr event = {
		.size = sizeof event,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.context_switch = true,
		.task = true,
		.comm = true,
		.mmap = true,
		.sample_id_all = true,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = 1,
	};
	return kernel_perf_event_open(&event, tid);
}

static int open_event(pid_t tid, const struct perf_settings *settings)
{
	if (settings->timing == PERF_WATCH)
		return open_watch(tid);
	struct perf_event_attr event = {
		.size = sizeof event,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = (uint64_t)settings->period_nsec,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = arch_perf_register_mask,
		.sample_stack_user = settings->stack_bytes,
		.exclude_kernel = !settings->sees_kernel,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	if (settings->timing == PERF_ONE_SHOT) {
		event.disabled = true;
		event.wakeup_events = 1;
	} else {
		/* Nobody waits on the ring, and each wake-up would interrupt the thread again. */
		event.watermark = true;
		event.wakeup_watermark = UINT32_MAX;
		event.mmap = event.sample_id_all = true;
	}
	return kernel_perf_event_open(&event, tid);
}

static bool explain_refusal(struct error *error)
{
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

/* The first event on a machine patches the scheduler, which takes 20 ms (perf_sched_events). */
bool perf_probe_init(struct perf_probe *probe, struct error *error)
{
	struct perf_settings settings = {PERF_ONE_SHOT, NSEC_PER_SEC, PERF_MOST_STACK_BYTES, true};
	int fd = open_event(0, &settings);
	if (fd < 0 && (errno == EACCES || errno == EPERM)) {
		settings.sees_kernel = false;
		fd = open_event(0, &settings);
	}
	*probe = (struct perf_probe){fd, settings.sees_kernel};
	return fd >= 0 || explain_refusal(error);
}

void perf_probe_deinit(struct perf_probe *probe)
{
	cleanup_close(&probe->fd);
}

bool perf_ring_allowed(struct error *error)
{
	AUTO(perf_probe_deinit) struct perf_probe probe;
	return perf_probe_init(&probe, error);
}

/* One page for control, and a power of two for the records. */
static size_t map_size(const struct perf_settings *settings)
{
	size_t page_size = (size_t)getpagesize(), size = page_size;
	size_t needed = settings->stack_bytes + PERF_SAMPLE_HEAD_BYTES;
	if (settings->timing == PERF_PERIODIC)
		needed = MAX(needed * SAMPLES_A_RING, LEAST_PERIODIC_BYTES);
	while (size < needed)
		size *= 2;
	return page_size + size;
}

bool perf_ring_init(struct perf_ring *ring, pid_t tid, const struct perf_settings *settings)
{
	*ring = (struct perf_ring){.settings = *settings, .map_size = map_size(settings), .fd = -1};
	AUTO_CLOSE int fd = open_event(tid, settings);
	if (fd < 0)
		return false;
	ring->map = kernel_map_perf_ring(fd, ring->map_size);
	if (!ring->map) {
		/* perf_mmap says EPERM when the user has locked too much. */
		errno = errno == EPERM ? ENOMEM : errno;
		return false;
	}
	/* The mapping keeps the event alive, so a periodic one costs no descriptor. */
	if (settings->timing != PERF_PERIODIC)
		ring->fd = take_fd(&fd);
	return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (!ring->map)
		return;
	munmap(ring->map, ring->map_size);
	cleanup_close(&ring->fd);
	*ring = (struct perf_ring){0};
}

static uint64_t read_head(const struct perf_ring *ring)
{
	const struct perf_event_mmap_page *control = ring->map;
	return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
}

bool perf_ring_has_sample(const struct perf_ring *ring)
{
	return ring->tail != read_head(ring);
}

/* A record may wrap around the end of the ring, but a word does not. */
static uint64_t take_word(const struct perf_ring *ring, uint64_t *position)
{
	const struct perf_event_mmap_page *control = ring->map;
	const char *data = (const char *)ring->map + control->data_offset;
	uint64_t word;
	memcpy(&word, data + (*position & (control->data_size - 1)), sizeof word);
	*position += sizeof word;
	return word;
}

struct record {
	struct perf_event_header header;
	uint64_t body; /* a position in the ring */
};

static bool record_at(const struct perf_ring *ring, uint64_t position, struct record *record)
{
	if (position == read_head(ring))
		return false;
	record->body = position;
	uint64_t header = take_word(ring, &record->body);
	memcpy(&record->header, &header, sizeof header);
	return true;
}

static bool next_record(struct perf_ring *ring, struct record *record)
{
	/* Only now is the previous record given back, since its stack was read in place. */
	struct perf_event_mmap_page *control = ring->map;
	__atomic_store_n(&control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (!record_at(ring, ring->tail, record))
		return false;
	ring->tail += record->header.size;
	return true;
}

static void locate_stack(const struct perf_ring *ring, uint64_t position, size_t size,
			 struct perf_sample *sample)
{
	const struct perf_event_mmap_page *control = ring->map;
	char *data = (char *)ring->map + control->data_offset;
	size_t offset = position % control->data_size;
	size_t before_end = MIN(size, control->data_size - offset);
	uint64_t sp = sample->registers.values[REGISTER_SP];
	sample->stack[0] = (struct memory_range){sp, data + offset, before_end};
	sample->stack[1] = (struct memory_range){sp + before_end, data, size - before_end};
}

/*
 * The body is: pid and tid, time, ABI, registers, room for the stack, the stack, and how much of
 * that is filled (perf_output_sample).
 */
static void decode_sample(const struct perf_ring *ring, uint64_t body, struct perf_sample *sample)
{
	uint32_t ids[2];
	memcpy(ids, &(uint64_t){take_word(ring, &body)}, sizeof ids);
	*sample = (struct perf_sample){.tid = (pid_t)ids[1],
				       .time_nsec = (int64_t)take_word(ring, &body)};
	if (take_word(ring, &body) != PERF_SAMPLE_REGS_ABI_64)
		return;
	uint64_t registers[CHAR_BIT * sizeof arch_perf_register_mask];
	for (int i = 0, count = __builtin_popcountll(arch_perf_register_mask); i < count; i++)
		registers[i] = take_word(ring, &body);
	arch_decode_perf_registers(registers, &sample->registers);
	uint64_t room = take_word(ring, &body);
	if (room > 0)
		locate_stack(ring, body, take_word(ring, &(uint64_t){body + room}), sample);
}

bool perf_ring_next(struct perf_ring *ring, struct perf_sample *sample)
{
	for (struct record record; next_record(ring, &record);) {
		/* The count follows the event's id. */
		if (record.header.type == PERF_RECORD_LOST)
			ring->lost += take_word(ring, &(uint64_t){record.body + sizeof(uint64_t)});
		if (record.header.type == PERF_RECORD_SAMPLE) {
			ring->is_armed = ring->owes_sample = false;
			decode_sample(ring, record.body, sample);
			return true;
		}
	}
	return false;
}

bool perf_ring_peek(const struct perf_ring *ring, struct perf_sample *sample)
{
	struct record record;
	if (!record_at(ring, ring->tail, &record) || record.header.type != PERF_RECORD_SAMPLE)
		return false;
	decode_sample(ring, record.body, sample);
	return true;
}

/* The body is: pid and tid, address, length, offset, file name, and the sample's ids and time. */
bool perf_ring_look_ahead(struct perf_ring *ring, struct perf_mapping *mapping)
{
	ring->looked_ahead = MAX(ring->looked_ahead, ring->tail);
	for (struct record record; record_at(ring, ring->looked_ahead, &record);) {
		ring->looked_ahead += record.header.size;
		if (record.header.type != PERF_RECORD_MMAP)
			continue;
		uint64_t field = record.body + sizeof(uint64_t);
		mapping->start = take_word(ring, &field);
		mapping->end = mapping->start + take_word(ring, &field);
		field = ring->looked_ahead - sizeof(uint64_t);
		mapping->time_nsec = (int64_t)take_word(ring, &field);
		return true;
	}
	return false;
}

void perf_ring_discard(struct perf_ring *ring)
{
	struct perf_sample unused;
	while (perf_ring_next(ring, &unused))
		continue;
}

uint64_t perf_ring_take_lost(struct perf_ring *ring)
{
	uint64_t lost = ring->lost;
	ring->lost = 0;
	return lost;
}

bool perf_ring_is_full(const struct perf_ring *ring)
{
	const struct perf_event_mmap_page *control = ring->map;
	uint64_t used = read_head(ring) - ring->tail;
	return used + ring->settings.stack_bytes + PERF_SAMPLE_HEAD_BYTES >= control->data_size;
}

int64_t perf_ring_span_nsec(const struct perf_ring *ring)
{
	const struct perf_event_mmap_page *control = ring->map;
	const struct perf_settings *settings = &ring->settings;
	uint64_t samples = control->data_size / (settings->stack_bytes + PERF_SAMPLE_HEAD_BYTES);
	/* Half of it is left for a late reader. */
	return settings->timing == PERF_PERIODIC ? (int64_t)samples / 2 * settings->period_nsec : 0;
}

bool perf_ring_next_news(struct perf_ring *ring, struct perf_news *news)
{
	struct record record;
	if (!next_record(ring, &record))
		return false;
	/* Each record ends with what sample_type asks for. */
	news->time_nsec = (int64_t)take_word(ring, &(uint64_t){ring->tail - sizeof(uint64_t)});
	news->is_switch = record.header.type == PERF_RECORD_SWITCH;
	return true;
}

/* The CPU time for which the event has been armed. */
static int64_t read_count(const struct perf_ring *ring)
{
	int64_t nsec = 0;
	return kernel_read(ring->fd, &nsec, sizeof nsec) == sizeof nsec ? nsec : 0;
}

void perf_ring_delay_shot(struct perf_ring *ring, int64_t nsec)
{
	ring->delay_nsec = nsec;
	kernel_ioctl(ring->fd, PERF_EVENT_IOC_PERIOD,
		     &(int64_t){ring->settings.period_nsec + nsec});
}

bool perf_ring_arm(struct perf_ring *ring)
{
	perf_ring_disarm(ring);
	perf_ring_discard(ring);
	if (ring->delay_nsec > 0)
		perf_ring_delay_shot(ring, 0);
	if (!ring->settings.sees_kernel)
		ring->armed_at_nsec = read_count(ring);

	/* The control page is rewritten as the event starts on a CPU (task_clock_event_add). */
	const struct perf_event_mmap_page *control = ring->map;
	uint32_t version = __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE);
	/* A refresh allows one more sample. Enabling without one left would allow any number. */
	bool needs_refresh = !ring->owes_sample;
	ring->is_armed = ring->owes_sample = true;
	if (needs_refresh)
		kernel_ioctl(ring->fd, PERF_EVENT_IOC_REFRESH, (void *)1);
	else
		kernel_ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, NULL);
	return __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE) != version;
}

void perf_ring_disarm(struct perf_ring *ring)
{
	if (ring->is_armed)
		kernel_ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, NULL);
	ring->is_armed = false;
}

bool perf_ring_shot_was_unseen(const struct perf_ring *ring)
{
	/* The count is a whole number of periods, and the time that the sample itself took. */
	int64_t period_nsec = ring->settings.period_nsec + ring->delay_nsec;
	return !ring->settings.sees_kernel &&
	       read_count(ring) - ring->armed_at_nsec >= period_nsec * 19 / 10;
}
