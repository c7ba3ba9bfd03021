/* One perf ring for each CPU, to which the events of any number of threads can report. */
#pragma once

#include "base/array.h"
#include "target/perf_records.h"

struct cpu_ring {
	int cpu;
	int fd; /* of an event on sprof itself that reports nothing, and owns the ring */
	struct perf_records records;
};

typedef ARRAY(struct cpu_ring) cpu_ring_list;

struct ring_sizes {
	size_t most_bytes; /* a power of two */
	size_t most_bytes_in_all;
	size_t locked_memory_divisor; /* for the part of an ordinary user's that they may take */
};

/* Returns false with errno set. */
bool cpu_rings_init(cpu_ring_list *rings, const struct ring_sizes *sizes);
void cpu_rings_deinit(cpu_ring_list *rings);

/*
 * Opens an inherited event on the thread, for that ring's CPU. Before Linux 5.13, forks inherit it
 * whatever `follows_forks` says. Returns -1 with errno set.
 */
int cpu_ring_open_event(const struct cpu_ring *ring, struct perf_event_attr event, pid_t tid,
			bool follows_forks);
