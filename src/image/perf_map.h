/*
 * The names that a JIT compiler gives its code in /tmp/perf-PID.map, one "START SIZE NAME" a
 * line. The file grows while the process runs, and a later line overrides an earlier one. It has no
 * times, so the sampling thread notes how long it is, and the symbolizer reads it up to there.
 */
#pragma once

#include "base/interner.h"

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#define UNKNOWN_UID ((uid_t)-1)

struct perf_map;

/*
 * The file need not exist yet. A container's /tmp can be opened only while `pid` lives.
 * `inner_pid` is from its own pid namespace. `remedy` says how to get the file.
 */
struct perf_map *perf_map_create(pid_t pid, pid_t inner_pid, const char *remedy);

/* These may be called from any thread. */
struct perf_map *perf_map_retain(struct perf_map *map);
void perf_map_release(struct perf_map *map);
/* False once its process has gone. */
bool perf_map_may_grow(const struct perf_map *map);
/* The process's user. Besides that user's, only a file of root's or of sprof's user is read. */
void perf_map_set_owner(struct perf_map *map, uid_t owner);
bool perf_map_stat(const struct perf_map *map, struct stat *status);

/* The rest is for the symbolizer's thread. Strings are valid until the next update. */

/* Reads new lines. If the file is refused, a message is added to `refusals`. */
void perf_map_update(struct perf_map *map, struct interner *refusals);
/* Rises whenever lines are read. */
uint64_t perf_map_lines_read(const struct perf_map *map);
/*
 * The name of an address when the file had `size` bytes. If it had none then, the first that it got
 * later, for code runs before its line is written. Or NULL.
 */
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t size);
/* Why an address has no name, and what to do. */
const char *perf_map_explain(const struct perf_map *map);
