/*
 * The code of a process as the kernel has reported it, mapping by mapping. It stays right for a
 * sample that is read after the process has called exec or ended.
 */
#pragma once

#include "target/mapping_source.h"

/* Starts empty. Files are also looked for through `ancestor`, which may outlive the process. */
struct mapping_source *reported_mappings_create(pid_t pid, pid_t ancestor);
struct mapping_source *reported_mappings_copy(const struct mapping_source *source, pid_t pid);

/* Adds what /proc shows now. Returns false if that cannot be read. */
bool reported_mappings_read(struct mapping_source *source, pid_t tid);
/* Replaces what it overlaps. */
void reported_mappings_add(struct mapping_source *source, struct mapping mapping);
