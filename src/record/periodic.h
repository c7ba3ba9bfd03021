/* What each process needs many times a second, however rare the ticks are. */
#pragma once

#include "record/source/sampler.h"

struct periodic_work {
	struct sampler *sampler;
	struct process_part part;
	size_t next_process;
};

/* While the process table is empty. */
void periodic_work_init(struct periodic_work *work, struct sampler *sampler);
void periodic_work_run(struct periodic_work *work);
