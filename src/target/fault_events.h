/*
 * Perf events that sample a thread's page faults by their count, and those of the threads that it
 * starts. A burst of faults can fill a ring before sprof has raised the period, so each CPU has a
 * second ring, for backup events with a longer period. Those count only while the first was full.
 */
#pragma once

#include "target/cpu_rings.h"

enum fault_ring { MAIN_RING, BACKUP_RING, FAULT_RINGS };

struct fault_rings {
	cpu_ring_list rings[FAULT_RINGS];
	struct perf_contents contents; /* with the most stack that any event has asked for */
	bool has_page_sizes;
	bool were_full; /* a main ring was, at the latest reading */
};

/* Returns false with errno set. */
bool fault_rings_init(struct fault_rings *rings, bool sees_kernel);
void fault_rings_deinit(struct fault_rings *rings);

static inline size_t fault_rings_cpu_count(const struct fault_rings *rings)
{
	return rings->rings[MAIN_RING].count;
}

/* How many samples a ring holds. */
size_t fault_rings_capacity(const struct fault_rings *rings);
/* Whether one is more than half full. */
bool fault_rings_are_filling(const struct fault_rings *rings);

struct fault_settings {
	uint64_t periods[FAULT_RINGS]; /* in faults; that of the backup may be 0, for none */
	uint32_t stack_bytes;
	bool wakes; /* each sample makes its ring readable */
};

struct fault_event {
	int fd;
	uint64_t id;
};

typedef ARRAY(struct fault_event) fault_event_list;

/* Fills an empty list, with one event for each ring and CPU. Returns false with errno set. */
bool fault_events_open(fault_event_list *events, struct fault_rings *rings, pid_t tid,
		       const struct fault_settings *settings);
/* The ids stay in the list, for the samples that have yet to be read. */
void fault_events_close(fault_event_list *events);

struct fault {
	struct perf_sample sample;
	enum fault_ring ring;
	bool was_mapped; /* as for a copy on write. Linux does not tell before 5.11. */
};

/* Reads each CPU's samples in their order. Returns how many the main rings have dropped. */
uint64_t fault_rings_read(struct fault_rings *rings,
			  void (*take)(void *context, const struct fault *fault), void *context);

/* Where another thread has looked in one CPU's rings. All zeros is their start. */
struct fault_cursor {
	size_t cpu_index;
	uint64_t positions[FAULT_RINGS];
};

/* For that thread: the latest sample, if it is new and will count. It stays in its ring. */
bool fault_rings_peek(const struct fault_rings *rings, struct fault_cursor *cursor,
		      struct perf_sample *sample);
