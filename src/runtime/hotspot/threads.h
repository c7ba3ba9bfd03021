/* The JVM's JavaThreads, and the kernel's threads that they stand for. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/objects.h"

/* All zeros but `objects` at first. */
struct hotspot_threads {
	struct hotspot_objects *objects;
	ARRAY(uint64_t) addresses;
	struct map by_inner_id; /* into `addresses` */
	struct map inner_ids;	/* by tid, as /proc is slow to tell */
	int64_t listed_nsec;
	int64_t due_nsec; /* before which no miss makes it list them again */
};

void hotspot_threads_deinit(struct hotspot_threads *threads);

/* Lists them again, unless that would take too large a share of the time. */
bool hotspot_threads_refresh(struct hotspot_threads *threads);
/* The address of a thread's JavaThread, or 0 if it has none, as the collector's threads. */
uint64_t hotspot_threads_find(struct hotspot_threads *threads, pid_t tid);

/* An id from the process's own pid namespace, or 0. */
pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread);
/* Its java.lang.Thread, or 0. */
uint64_t hotspot_thread_object(struct hotspot_objects *objects, uint64_t thread);
/* The other way round. */
uint64_t hotspot_thread_of_object(struct hotspot_objects *objects, uint64_t object);
