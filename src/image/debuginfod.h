/*
 * Fetches debug files from the servers in DEBUGINFOD_URLS. The client library, which brings in
 * an HTTP and TLS stack, is loaded only when a client is created.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct debuginfod;

/* Says whether a client could fetch anything, and if not what to do about it. */
bool debuginfod_check(struct error *error);

/* Returns NULL if the library is not installed. */
struct debuginfod *debuginfod_create(void);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* These return a descriptor, or -1. The build id is in hex. */
int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);
/* The program or library itself, rather than its debug file. */
int debuginfod_fetch_executable(struct debuginfod *debuginfod, const char *build_id);
