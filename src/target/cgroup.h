/* Control groups, of versions 1 and 2. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Both strings are owned. */
struct cgroup {
	char *controller; /* one of its hierarchy's, such as "cpu" or "name=systemd"; "" in version
			     2 */
	char *path;	  /* as in /proc/PID/cgroup */
};

typedef ARRAY(struct cgroup) cgroup_list;

void cgroup_list_deinit(cgroup_list *cgroups);

/*
 * Appends the cgroup that `path` names: a folder of a cgroup file system, or a path as
 * /proc/PID/cgroup has it. That is looked for in version 2, and else in each hierarchy of
 * version 1.
 */
bool cgroup_find(const char *path, cgroup_list *found, struct error *error);
/* Whether the process is in one of these, or below it. */
bool cgroups_contain(const cgroup_list *cgroups, pid_t pid);

/* Owned paths, or NULL where unknown. */
struct process_cgroups {
	char *shown; /* from the first hierarchy in which the process is not at the root */
	char *cpu;   /* from the hierarchy that can limit its CPU time */
};

struct process_cgroups process_cgroups_read(pid_t pid);
void process_cgroups_deinit(struct process_cgroups *cgroups);

/* The folder of a path like process_cgroups.cpu, as a new string; or NULL if it is not mounted. */
char *cgroup_cpu_folder(const char *path);

/* The totals of cpu.stat. They move only while the cgroup has a CPU limit. */
struct cpu_throttling {
	int64_t periods;
	int64_t throttled_periods;
	int64_t throttled_usec;
};

/* All zeros if it cannot be read. */
struct cpu_throttling cgroup_read_throttling(const char *folder);
