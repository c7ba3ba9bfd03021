#include "target/child_table.h"

#include "target/process_stat.h"
#include "target/procfs.h"

enum { SEVERAL = -1, PAUSE_FACTOR = 100 /* times what a reading took */ };

void child_table_deinit(struct child_table *table)
{
	map_deinit(&table->by_parent);
}

void child_table_read(struct child_table *table)
{
	AUTO_ARRAY pid_list pids = {0};
	table->read_nsec = kernel_now();
	map_deinit(&table->by_parent);
	procfs_list(&pids, ".");
	array_for_each (pid, &pids) {
		struct process_stat stat;
		if (!process_stat_read(*pid, &stat))
			continue;
		intptr_t child =
			map_get(&table->by_parent, (uint64_t)stat.parent_pid) ? SEVERAL : *pid;
		map_put(&table->by_parent, (uint64_t)stat.parent_pid, (void *)child);
	}
	table->due_nsec = table->read_nsec + (kernel_now() - table->read_nsec) * PAUSE_FACTOR;
}

pid_t child_table_only_child(const struct child_table *table, pid_t pid)
{
	return (pid_t)MAX((intptr_t)map_get(&table->by_parent, (uint64_t)pid), 0);
}
