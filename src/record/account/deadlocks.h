/* Finds the cycles among threads that wait for each other. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <sys/types.h>

struct wait_edge {
	pid_t waiter;
	pid_t holder;
	bool is_deadlocked;
};

typedef ARRAY(struct wait_edge) wait_edge_list;

/*
 * Sets `is_deadlocked` on the edges of cycles. A waiter may have several edges, for a lock that
 * belongs to a whole process; it is then stuck only if all those threads are.
 */
void mark_deadlocks(wait_edge_list *edges);
