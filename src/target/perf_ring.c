#include "target/perf_ring.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"

#include <string.h>
#include <sys/param.h>

enum { SAMPLES_A_RING = 8, LEAST_PERIODIC_BYTES = 128 * 1024, SWITCH_BYTES = 16 * 1024 };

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
	return kernel_perf_event_open(&event, tid, -1);
}

static int open_event(pid_t tid, const struct perf_settings *settings)
{
	if (settings->timing == PERF_WATCH)
		return open_watch(tid);
	struct perf_event_attr event = perf_clock_event(&settings->contents, settings->period_nsec);
	if (settings->timing == PERF_ONE_SHOT) {
		event.disabled = true;
		event.wakeup_events = 1;
	} else {
		/* Nobody waits on the ring, and each wake-up would interrupt the thread again. */
		event.watermark = true;
		event.wakeup_watermark = UINT32_MAX;
		event.mmap = settings->timing == PERF_PERIODIC;
	}
	if (settings->timing == PERF_SWITCH_OUT) {
		event.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		event.sample_period = 1;
	}
	return kernel_perf_event_open(&event, tid, -1);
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
	struct perf_settings settings = {
		PERF_ONE_SHOT, NSEC_PER_SEC, {PERF_MOST_STACK_BYTES, .sees_kernel = true}};
	int fd = open_event(0, &settings);
	if (fd < 0 && (errno == EACCES || errno == EPERM)) {
		settings.contents.sees_kernel = false;
		fd = open_event(0, &settings);
	}
	*probe = (struct perf_probe){fd, fd >= 0 && settings.contents.sees_kernel};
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

bool perf_ring_init(struct perf_ring *ring, pid_t tid, const struct perf_settings *settings)
{
	*ring = (struct perf_ring){.settings = *settings, .fd = -1};
	size_t bytes = perf_sample_bytes(&settings->contents);
	if (settings->timing == PERF_PERIODIC)
		bytes = MAX(bytes * SAMPLES_A_RING, LEAST_PERIODIC_BYTES);
	if (settings->timing == PERF_SWITCH_OUT)
		bytes = SWITCH_BYTES;
	AUTO_CLOSE int fd = open_event(tid, settings);
	if (fd < 0 || !perf_records_init(&ring->records, fd, bytes))
		return false;
	/* The mapping keeps the event alive, so one that nobody waits on costs no descriptor. */
	if (settings->timing == PERF_ONE_SHOT || settings->timing == PERF_WATCH)
		ring->fd = take_fd(&fd);
	return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (!ring->records.map)
		return;
	perf_records_deinit(&ring->records);
	cleanup_close(&ring->fd);
	*ring = (struct perf_ring){0};
}

bool perf_ring_has_sample(const struct perf_ring *ring)
{
	struct perf_record unused;
	return perf_record_at(&ring->records, ring->records.tail, &unused);
}

bool perf_ring_next(struct perf_ring *ring, struct perf_sample *sample)
{
	for (struct perf_record record; perf_records_next(&ring->records, &record);) {
		if (record.header.type == PERF_RECORD_LOST)
			ring->lost += perf_record_lost(&ring->records, &record);
		if (record.header.type == PERF_RECORD_SAMPLE) {
			ring->is_armed = ring->owes_sample = false;
			perf_decode_sample(&ring->records, &ring->settings.contents, &record,
					   sample);
			return true;
		}
	}
	return false;
}

bool perf_ring_peek(const struct perf_ring *ring, struct perf_sample *sample)
{
	struct perf_record record;
	if (!perf_record_at(&ring->records, ring->records.tail, &record) ||
	    record.header.type != PERF_RECORD_SAMPLE)
		return false;
	perf_decode_sample(&ring->records, &ring->settings.contents, &record, sample);
	return true;
}

bool perf_ring_keep_newest(struct perf_ring *ring, struct perf_sample *sample)
{
	struct perf_records *records = &ring->records;
	struct perf_records before = *records;
	for (struct perf_record record; perf_record_at(records, records->tail, &record) &&
					record.end != perf_records_head(records);)
		records->tail = record.end;
	perf_records_release(records);
	/* Until the release, the kernel had only the room that was left before. */
	if (!perf_records_are_full(&before, &ring->settings.contents))
		return perf_ring_peek(ring, sample);
	perf_ring_discard(ring);
	return false;
}

/* The body is: pid and tid, address, length, offset, file name, and the sample's ids and time. */
bool perf_ring_look_ahead(struct perf_ring *ring, struct perf_mapping *mapping)
{
	ring->looked_ahead = MAX(ring->looked_ahead, ring->records.tail);
	for (struct perf_record record;
	     perf_record_at(&ring->records, ring->looked_ahead, &record);) {
		ring->looked_ahead += record.header.size;
		if (record.header.type != PERF_RECORD_MMAP)
			continue;
		uint64_t field = record.body + sizeof(uint64_t);
		mapping->start = perf_take_word(&ring->records, &field);
		mapping->end = mapping->start + perf_take_word(&ring->records, &field);
		mapping->time_nsec = perf_record_time(&ring->records, &record);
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
	return perf_records_are_full(&ring->records, &ring->settings.contents);
}

int64_t perf_ring_span_nsec(const struct perf_ring *ring)
{
	const struct perf_settings *settings = &ring->settings;
	if (settings->timing != PERF_PERIODIC)
		return 0;
	return perf_records_span_nsec(&ring->records, &settings->contents, settings->period_nsec);
}

bool perf_ring_next_news(struct perf_ring *ring, struct perf_news *news)
{
	struct perf_record record;
	if (!perf_records_next(&ring->records, &record))
		return false;
	news->time_nsec = perf_record_time(&ring->records, &record);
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

bool perf_ring_arm(struct perf_ring *ring, int64_t delay_nsec)
{
	perf_ring_disarm(ring);
	perf_ring_discard(ring);
	if (ring->delay_nsec != delay_nsec)
		perf_ring_delay_shot(ring, delay_nsec);
	if (!ring->settings.contents.sees_kernel)
		ring->armed_at_nsec = read_count(ring);

	/* The control page is rewritten as the event starts on a CPU (task_clock_event_add). */
	const struct perf_event_mmap_page *control = ring->records.map;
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

/* Only an event's first period may be below the shortest (perf_swevent_start_hrtimer). */
bool perf_ring_arm_at_once(struct perf_ring *ring, pid_t tid)
{
	perf_ring_disarm(ring);
	AUTO_CLOSE int fd =
		open_event(tid, &(struct perf_settings){PERF_ONE_SHOT, 1, ring->settings.contents});
	if (fd < 0 || kernel_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (void *)(intptr_t)ring->fd) != 0)
		return perf_ring_arm(ring, 0);
	/* Closing interrupts the thread too, so it comes after the shot. */
	AUTO_CLOSE int old_fd = ring->fd;
	ring->fd = take_fd(&fd);
	ring->owes_sample = false;
	ring->delay_nsec = 0;
	return perf_ring_arm(ring, 0);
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
	return !ring->settings.contents.sees_kernel &&
	       read_count(ring) - ring->armed_at_nsec >= period_nsec * 19 / 10;
}
