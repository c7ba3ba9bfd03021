#include "target/inherited_events.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

enum {
	LEAST_RING_BYTES = 128 << 10,
	MOST_RING_BYTES = 4 << 20,
	MOST_BYTES = 32 << 20,
};

struct cpu_ring {
	int cpu;
	int fd; /* of an event on sprof itself that reports nothing, and owns the ring */
	struct perf_records records;
	bool was_full;
	int64_t next_nsec; /* of the next record; 0 if that has yet to be looked for */
};

struct inherited_events {
	struct inherited_settings settings;
	ARRAY(struct cpu_ring) rings;
	ARRAY(int) fds;
	int64_t loss_nsec; /* of the latest that was told ahead of the kernel */
	struct perf_sample sample;
	uint64_t text[PATH_MAX / sizeof(uint64_t) + 1];
};

/* The list is like "0-3,8". */
static void list_cpus(struct inherited_events *events)
{
	char text[1024];
	AUTO_CLOSE int fd =
		procfs_open_path("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || !procfs_reread(fd, text, sizeof text))
		return;
	for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
		for (long cpu = first; cpu <= last; cpu++)
			array_push(&events->rings, (struct cpu_ring){.cpu = (int)cpu, .fd = -1});
	}
}

/* An ordinary user's locked memory must also last for the events of single threads. */
static size_t ring_bytes(const struct inherited_events *events)
{
	struct rlimit locked = {0};
	getrlimit(RLIMIT_MEMLOCK, &locked);
	size_t total = geteuid() == 0 ? MOST_BYTES : MIN(locked.rlim_cur / 2, MOST_BYTES);
	size_t bytes = MOST_RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes * events->rings.count > total)
		bytes /= 2;
	return bytes;
}

static bool open_ring(struct cpu_ring *ring, size_t bytes)
{
	/* Nobody waits on the ring, and each wake-up would interrupt the target. */
	struct perf_event_attr owner = {
		.size = sizeof owner,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = UINT32_MAX,
	};
	ring->fd = kernel_perf_event_open(&owner, getpid(), ring->cpu);
	while (ring->fd >= 0 && !perf_records_init(&ring->records, ring->fd, bytes) &&
	       bytes > LEAST_RING_BYTES)
		bytes /= 2;
	return ring->records.map != NULL;
}

struct inherited_events *inherited_events_create(const struct inherited_settings *settings)
{
	struct inherited_events *events = xcalloc(1, sizeof *events);
	events->settings = *settings;
	list_cpus(events);
	bool is_open = events->rings.count > 0;
	array_for_each (ring, &events->rings)
		is_open = is_open && open_ring(ring, ring_bytes(events));
	if (is_open)
		return events;
	int failure = errno;
	inherited_events_destroy(events);
	errno = failure;
	return NULL;
}

void inherited_events_destroy(struct inherited_events *events)
{
	if (!events)
		return;
	inherited_events_detach_all(events);
	array_for_each (ring, &events->rings) {
		perf_records_deinit(&ring->records);
		cleanup_close(&ring->fd);
	}
	array_deinit(&events->rings);
	array_deinit(&events->fds);
	free(events);
}

static void close_from(struct inherited_events *events, size_t first)
{
	while (events->fds.count > first)
		cleanup_close(&events->fds.items[--events->fds.count]);
}

bool inherited_events_attach(struct inherited_events *events, pid_t tid)
{
	const struct inherited_settings *settings = &events->settings;
	struct perf_event_attr event = perf_clock_event(&settings->contents, settings->period_nsec);
	event.inherit = event.task = event.comm = event.comm_exec = event.context_switch = true;
	event.mmap = event.mmap2 = true;
	event.inherit_thread = !settings->follows_forks;
	size_t first = events->fds.count;
	array_for_each (ring, &events->rings) {
		int fd = kernel_perf_event_open(&event, tid, ring->cpu);
		if (fd < 0 && errno == EINVAL && event.inherit_thread) {
			event.inherit_thread = false;
			fd = kernel_perf_event_open(&event, tid, ring->cpu);
		}
		array_push(&events->fds, fd);
		if (fd < 0 ||
		    kernel_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (void *)(intptr_t)ring->fd) != 0) {
			close_from(events, first);
			return false;
		}
	}
	return true;
}

void inherited_events_detach_all(struct inherited_events *events)
{
	close_from(events, 0);
}

size_t inherited_events_descriptors(const struct inherited_events *events)
{
	return events->rings.count + events->fds.count;
}

int64_t inherited_events_span_nsec(const struct inherited_events *events)
{
	const struct inherited_settings *settings = &events->settings;
	int64_t nsec = INT64_MAX;
	array_for_each (ring, &events->rings)
		nsec = MIN(nsec, perf_records_span_nsec(&ring->records, &settings->contents,
							settings->period_nsec));
	return nsec;
}

/* It is padded to whole words, and is followed by the record's ids and time. */
static const char *take_text(struct inherited_events *events, const struct perf_records *records,
			     uint64_t at, uint64_t end)
{
	size_t count = 0;
	while (at < end && count < COUNT_OF(events->text) - 1)
		events->text[count++] = perf_take_word(records, &at);
	events->text[count] = 0;
	return (const char *)events->text;
}

/* After the ids: address, length, offset, device, inode, its generation, permissions, name. */
static struct mapping take_mapping(struct inherited_events *events,
				   const struct perf_records *records, uint64_t at, uint64_t end)
{
	struct mapping mapping = {.start = perf_take_word(records, &at)};
	uint32_t device[2];
	mapping.end = mapping.start + perf_take_word(records, &at);
	mapping.offset = perf_take_word(records, &at);
	perf_take_pair(records, &at, device);
	mapping.device = makedev(device[0], device[1]);
	mapping.inode = perf_take_word(records, &at);
	mapping.name = take_text(events, records, at + 2 * sizeof(uint64_t), end);
	return mapping;
}

static enum report_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return REPORT_SWITCH_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? REPORT_PREEMPTION : REPORT_SLEEP;
}

/* Returns false for a record of no interest. */
static bool decode(struct inherited_events *events, const struct perf_records *records,
		   const struct perf_record *record, struct thread_report *report)
{
	uint64_t at = record->body, text_end = record->end - 2 * sizeof(uint64_t);
	uint32_t ids[2], tids[2];
	perf_take_pair(records, &at, ids);
	report->pid = (pid_t)ids[0];
	report->tid = (pid_t)ids[1];
	switch (record->header.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		perf_take_pair(records, &at, tids);
		report->kind = record->header.type == PERF_RECORD_FORK ? REPORT_FORK : REPORT_EXIT;
		report->parent_pid = (pid_t)ids[1];
		report->tid = (pid_t)tids[0];
		report->parent_tid = (pid_t)tids[1];
		return true;
	case PERF_RECORD_COMM:
		report->kind = record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? REPORT_EXEC
										: REPORT_NAME;
		report->name = take_text(events, records, at, text_end);
		return true;
	case PERF_RECORD_MMAP2:
		report->kind = REPORT_MAPPING;
		report->mapping = take_mapping(events, records, at, text_end);
		return true;
	case PERF_RECORD_SWITCH:
		report->kind = kind_of_switch(record->header.misc);
		return true;
	case PERF_RECORD_SAMPLE:
		report->kind = REPORT_SAMPLE;
		report->sample = &events->sample;
		perf_decode_sample(records, &events->settings.contents, record, &events->sample);
		return true;
	case PERF_RECORD_LOST:
		report->kind = REPORT_LOSS;
		report->lost = perf_take_word(records, &at);
		return true;
	default:
		return false;
	}
}

static int64_t next_time(const struct cpu_ring *ring)
{
	struct perf_record record;
	if (!perf_record_at(&ring->records, ring->records.tail, &record))
		return INT64_MAX;
	if (record.header.type != PERF_RECORD_SAMPLE)
		return perf_record_time(&ring->records, &record);
	return (int64_t)perf_take_word(&ring->records, &(uint64_t){record.body + sizeof(uint64_t)});
}

/* Returns NULL if no ring has a record until then. */
static struct cpu_ring *find_earliest(struct inherited_events *events, int64_t until_nsec)
{
	struct cpu_ring *earliest = NULL;
	array_for_each (ring, &events->rings) {
		if (!ring->next_nsec) {
			ring->was_full |=
				perf_records_are_full(&ring->records, &events->settings.contents);
			ring->next_nsec = next_time(ring);
		}
		if (ring->next_nsec <= (earliest ? earliest->next_nsec : until_nsec))
			earliest = ring;
	}
	return earliest;
}

bool inherited_events_next(struct inherited_events *events, int64_t until_nsec,
			   struct thread_report *report)
{
	for (struct cpu_ring *ring; (ring = find_earliest(events, until_nsec));) {
		struct perf_record record;
		*report = (struct thread_report){.time_nsec = ring->next_nsec};
		ring->next_nsec = 0;
		if (perf_records_next(&ring->records, &record) &&
		    decode(events, &ring->records, &record, report))
			return true;
	}

	/* The kernel tells of a loss only with the next record that fits. */
	bool was_full = false;
	array_for_each (ring, &events->rings) {
		was_full |= ring->was_full;
		ring->was_full = false;
		ring->next_nsec = 0;
		perf_records_release(&ring->records);
	}
	if (!was_full || events->loss_nsec == until_nsec)
		return false;
	events->loss_nsec = until_nsec;
	*report = (struct thread_report){.kind = REPORT_LOSS, .time_nsec = until_nsec};
	return true;
}
