/*
 * A thread that stays on one CPU, and runs an action whenever a perf ring of that CPU is woken. It
 * thereby preempts the thread that was sampled. Unlike the holder, it runs beside its creator.
 */
#pragma once

#include <stddef.h>

struct ring_watcher;

/* It inherits the caller's priority. Returns NULL if it cannot be started on that CPU. */
struct ring_watcher *ring_watcher_create(int cpu, const int *fds, size_t fd_count,
					 void (*action)(void *context), void *context);
/* Accepts NULL. */
void ring_watcher_destroy(struct ring_watcher *watcher);
