/*
 * The names that a JIT compiler gives its code in /tmp/perf-PID.map, one "START SIZE NAME" a
 * line. The file grows while the process runs, and a later line overrides an earlier one.
 */
#pragma once

#include "image/image.h"

struct perf_map;

/* The file need not exist yet. A container's /tmp can be opened only while `pid` lives. */
struct perf_map *perf_map_create(pid_t pid, struct jit_owner owner);
void perf_map_destroy(struct perf_map *map);

/* Reads any new lines first. Returns NULL, or a name that is valid until the next call. */
const char *perf_map_find(struct perf_map *map, uint64_t address);
