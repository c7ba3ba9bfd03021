/*
 * Finds which runs continue one another. Rotation cuts a recording into runs whose clocks each
 * start at zero. A run continues an earlier run of the same process, or of the same choice of
 * processes, if it starts where that one ended.
 */
#pragma once

#include "model/run.h"

struct placement {
	size_t recording;    /* dense from 0 */
	int64_t offset_usec; /* from the start of the recording to that of the run */
};

struct last_run {
	struct placement placement;
	int64_t start_unix_usec;
	int64_t end_unix_usec;
};

/* All zeros is the state before any run. */
struct recordings {
	struct interner processes;
	ARRAY(struct last_run) last_runs; /* by the id in `processes` */
	size_t count;
};

void recordings_deinit(struct recordings *recordings);

struct placement recordings_begin_run(struct recordings *recordings, const struct run *run);
void recordings_end_run(struct recordings *recordings, const struct run *run,
			struct placement placement);
