#include "target/fault_events.h"

#include "base/cleanup.h"
#include "target/kernel.h"
#include "target/old_headers.h"

#include <sys/param.h>

enum { MOST_RING_BYTES = 1 << 20, MOST_BYTES = 16 << 20 };

static const struct perf_contents layout = {.is_of_faults = true};

bool fault_rings_init(struct fault_rings *rings, bool sees_kernel)
{
	/* The other half of an ordinary user's locked memory is for the events that sample time. */
	struct ring_sizes sizes = {MOST_RING_BYTES, MOST_BYTES, .locked_memory_divisor = 4};
	*rings = (struct fault_rings){.contents.sees_kernel = sees_kernel, .has_page_sizes = true};
	if (cpu_rings_init(&rings->rings[MAIN_RING], &sizes) &&
	    cpu_rings_init(&rings->rings[BACKUP_RING], &sizes) &&
	    rings->rings[BACKUP_RING].count == fault_rings_cpu_count(rings))
		return true;
	int failure = errno;
	fault_rings_deinit(rings);
	errno = failure;
	return false;
}

void fault_rings_deinit(struct fault_rings *rings)
{
	for (int kind = 0; kind < FAULT_RINGS; kind++)
		cpu_rings_deinit(&rings->rings[kind]);
}

/* PERF_SAMPLE_PERIOD would have every fault sampled, whatever the period (perf_swevent_event). */
static int open_event(struct fault_rings *rings, const struct cpu_ring *ring, pid_t tid,
		      const struct fault_settings *settings, uint64_t period)
{
	struct perf_contents contents = {.stack_bytes = settings->stack_bytes,
					 .sees_kernel = rings->contents.sees_kernel};
	struct perf_event_attr event = perf_clock_event(&contents, (int64_t)period);
	event.config = PERF_COUNT_SW_PAGE_FAULTS;
	event.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_ID;
	event.sample_id_all = false;
	event.inherit = true;
	event.wakeup_events = settings->wakes;
	if (rings->has_page_sizes) {
		event.sample_type |= SAMPLE_PAGE_SIZE;
		int fd = cpu_ring_open_event(ring, event, tid, false);
		if (fd >= 0 || errno != EINVAL)
			return fd;
		event.sample_type &= ~(uint64_t)SAMPLE_PAGE_SIZE;
	}
	int fd = cpu_ring_open_event(ring, event, tid, false);
	rings->has_page_sizes &= fd < 0;
	return fd;
}

bool fault_events_open(fault_event_list *events, struct fault_rings *rings, pid_t tid,
		       const struct fault_settings *settings)
{
	rings->contents.stack_bytes = MAX(rings->contents.stack_bytes, settings->stack_bytes);
	for (int kind = 0; kind < FAULT_RINGS && settings->periods[kind]; kind++) {
		array_for_each (ring, &rings->rings[kind]) {
			struct fault_event event = {.fd = open_event(rings, ring, tid, settings,
								     settings->periods[kind])};
			bool is_open = event.fd >= 0 &&
				       kernel_ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) == 0;
			array_push(events, event);
			if (!is_open) {
				fault_events_close(events);
				array_deinit(events);
				return false;
			}
		}
	}
	return true;
}

void fault_events_close(fault_event_list *events)
{
	array_for_each (event, events)
		cleanup_close(&event->fd);
}

struct ring_reading {
	const struct fault_rings *rings;
	void (*take)(void *context, const struct fault *fault);
	void *context;
	struct fault fault;
	uint64_t lost;
};

/* The size of the page is read before the fault is served, and is the record's last word. */
static bool decode(struct ring_reading *reading, const struct perf_records *records,
		   const struct perf_record *record)
{
	if (record->header.type != PERF_RECORD_SAMPLE)
		return false;
	perf_decode_sample(records, &layout, record, &reading->fault.sample);
	reading->fault.was_mapped =
		reading->rings->has_page_sizes &&
		perf_take_word(records, &(uint64_t){record->end - sizeof(uint64_t)}) != 0;
	return true;
}

/*
 * Nothing is released before the end, so that a ring drops samples in one stretch of time at most.
 * Returns when that began, or INT64_MAX.
 */
static int64_t read_main_ring(struct ring_reading *reading, struct perf_records *records)
{
	uint64_t position = records->tail;
	int64_t latest_nsec = INT64_MAX;
	reading->fault.ring = MAIN_RING;
	for (struct perf_record record; perf_record_at(records, position, &record);) {
		position = record.end;
		if (record.header.type == PERF_RECORD_LOST)
			reading->lost += perf_record_lost(records, &record);
		if (decode(reading, records, &record)) {
			latest_nsec = reading->fault.sample.time_nsec;
			reading->take(reading->context, &reading->fault);
		}
	}
	bool is_full = perf_records_are_full(records, &reading->rings->contents);
	records->tail = position;
	perf_records_release(records);
	return is_full ? latest_nsec : INT64_MAX;
}

static void read_backup_ring(struct ring_reading *reading, struct perf_records *records,
			     int64_t full_since_nsec)
{
	uint64_t end = perf_records_head(records);
	reading->fault.ring = BACKUP_RING;
	for (struct perf_record record; full_since_nsec < INT64_MAX && records->tail < end &&
					perf_records_next(records, &record);)
		if (decode(reading, records, &record) &&
		    reading->fault.sample.time_nsec > full_since_nsec)
			reading->take(reading->context, &reading->fault);
	records->tail = end;
	perf_records_release(records);
}

uint64_t fault_rings_read(struct fault_rings *rings,
			  void (*take)(void *context, const struct fault *fault), void *context)
{
	struct ring_reading reading = {.rings = rings, .take = take, .context = context};
	rings->were_full = false;
	for (size_t i = 0; i < fault_rings_cpu_count(rings); i++) {
		int64_t full_since_nsec =
			read_main_ring(&reading, &rings->rings[MAIN_RING].items[i].records);
		read_backup_ring(&reading, &rings->rings[BACKUP_RING].items[i].records,
				 full_since_nsec);
		rings->were_full |= full_since_nsec < INT64_MAX;
	}
	return reading.lost;
}

static uint64_t released_position(const struct perf_records *records)
{
	return __atomic_load_n(&records->map->data_tail, __ATOMIC_ACQUIRE);
}

/* If the caller is preempted for long, the kernel may write over what it is reading. */
static bool find_latest(const struct perf_records *records, uint64_t *position,
			struct perf_record *latest)
{
	bool is_found = false;
	uint64_t at = MAX(*position, released_position(records));
	*position = perf_records_head(records);
	for (struct perf_record record;
	     at < *position && perf_record_at(records, at, &record) && record.end > at;
	     at = record.end) {
		*latest = record;
		is_found = record.header.type == PERF_RECORD_SAMPLE;
	}
	return is_found;
}

bool fault_rings_peek(const struct fault_rings *rings, struct fault_cursor *cursor,
		      struct perf_sample *sample)
{
	const struct perf_records *records[FAULT_RINGS];
	struct perf_record latest[FAULT_RINGS];
	bool is_new[FAULT_RINGS];
	for (int kind = 0; kind < FAULT_RINGS; kind++) {
		records[kind] = &rings->rings[kind].items[cursor->cpu_index].records;
		is_new[kind] = find_latest(records[kind], &cursor->positions[kind], &latest[kind]);
	}
	uint64_t unread = cursor->positions[MAIN_RING] - released_position(records[MAIN_RING]);
	bool may_be_full = unread + UINT16_MAX >= records[MAIN_RING]->map->data_size;
	enum fault_ring kind = is_new[MAIN_RING] || !may_be_full ? MAIN_RING : BACKUP_RING;
	if (is_new[kind])
		perf_decode_sample(records[kind], &layout, &latest[kind], sample);
	return is_new[kind];
}

size_t fault_rings_capacity(const struct fault_rings *rings)
{
	return rings->rings[MAIN_RING].items[0].records.map->data_size /
	       perf_sample_bytes(&rings->contents);
}

bool fault_rings_are_filling(const struct fault_rings *rings)
{
	array_for_each (ring, &rings->rings[MAIN_RING])
		if (perf_records_head(&ring->records) - ring->records.tail >
		    ring->records.map->data_size / 2)
			return true;
	return false;
}
