#include "target/inherited_events.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/cpu_rings.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

enum { MOST_RING_BYTES = 4 << 20, MOST_BYTES = 32 << 20 };

/* How far a ring has been read. */
struct ring_cursor {
	struct perf_records *records;
	bool was_full;
	int64_t next_nsec; /* of the next record; 0 if that has yet to be looked for */
};

struct inherited_events {
	struct inherited_settings settings;
	cpu_ring_list rings;
	ARRAY(struct ring_cursor) cursors;
	ARRAY(int) fds;
	int64_t loss_nsec; /* of the latest that was told ahead of the kernel */
	struct perf_sample sample;
	uint64_t text[PATH_MAX / sizeof(uint64_t) + 1];
};

struct inherited_events *inherited_events_create(const struct inherited_settings *settings)
{
	/* An ordinary user's locked memory must also last for the events of single threads. */
	struct ring_sizes sizes = {MOST_RING_BYTES, MOST_BYTES, .locked_memory_divisor = 2};
	cpu_ring_list rings;
	if (!cpu_rings_init(&rings, &sizes))
		return NULL;
	struct inherited_events *events = xcalloc(1, sizeof *events);
	events->settings = *settings;
	events->rings = rings;
	array_for_each (ring, &events->rings)
		array_push(&events->cursors, (struct ring_cursor){.records = &ring->records});
	return events;
}

void inherited_events_destroy(struct inherited_events *events)
{
	if (!events)
		return;
	inherited_events_detach_all(events);
	cpu_rings_deinit(&events->rings);
	array_deinit(&events->cursors);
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
	size_t first = events->fds.count;
	array_for_each (ring, &events->rings) {
		int fd = cpu_ring_open_event(ring, event, tid, settings->follows_forks);
		array_push(&events->fds, fd);
		if (fd < 0) {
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
		report->lost = perf_record_lost(records, record);
		return true;
	default:
		return false;
	}
}

static int64_t next_time(const struct ring_cursor *ring)
{
	struct perf_record record;
	if (!perf_record_at(ring->records, ring->records->tail, &record))
		return INT64_MAX;
	if (record.header.type != PERF_RECORD_SAMPLE)
		return perf_record_time(ring->records, &record);
	return (int64_t)perf_take_word(ring->records, &(uint64_t){record.body + sizeof(uint64_t)});
}

/* Returns NULL if no ring has a record until then. */
static struct ring_cursor *find_earliest(struct inherited_events *events, int64_t until_nsec)
{
	struct ring_cursor *earliest = NULL;
	array_for_each (ring, &events->cursors) {
		if (!ring->next_nsec) {
			ring->was_full |=
				perf_records_are_full(ring->records, &events->settings.contents);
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
	for (struct ring_cursor *ring; (ring = find_earliest(events, until_nsec));) {
		struct perf_record record;
		*report = (struct thread_report){.time_nsec = ring->next_nsec};
		ring->next_nsec = 0;
		if (perf_records_next(ring->records, &record) &&
		    decode(events, ring->records, &record, report))
			return true;
	}

	/* The kernel tells of a loss only with the next record that fits. */
	bool was_full = false;
	array_for_each (ring, &events->cursors) {
		was_full |= ring->was_full;
		ring->was_full = false;
		ring->next_nsec = 0;
		perf_records_release(ring->records);
	}
	if (!was_full || events->loss_nsec == until_nsec)
		return false;
	events->loss_nsec = until_nsec;
	*report = (struct thread_report){.kind = REPORT_LOSS, .time_nsec = until_nsec};
	return true;
}
