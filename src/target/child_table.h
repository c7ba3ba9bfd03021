/* Finds the children of any process by reading all of /proc, as not every kernel lists them. */
#pragma once

#include "base/map.h"

#include <sys/types.h>

/* All zeros is empty. */
struct child_table {
	struct map by_parent;
	int64_t read_nsec; /* when the reading began */
	int64_t due_nsec;  /* the next would take too large a share of the time before then */
};

void child_table_deinit(struct child_table *table);
void child_table_read(struct child_table *table);
/* Returns 0 unless the process had exactly one. */
pid_t child_table_only_child(const struct child_table *table, pid_t pid);
