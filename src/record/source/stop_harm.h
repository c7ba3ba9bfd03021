/* Counts what stops did to the target, and tells the policy of what could not be undone. */
#pragma once

#include "record/source/sampler.h"
#include "target/repair.h"

struct stop_harm {
	struct sampler *sampler;
	struct process_part part;
};

void stop_harm_init(struct stop_harm *harm, struct sampler *sampler);

/* `thread` is NULL if it is no longer known. */
void stop_harm_note_outcome(const struct stop_harm *harm, const struct thread *thread,
			    enum repair_outcome outcome);
/* After a stop of one of several threads, during which `signals` were pending for the process. */
void stop_harm_check_siblings(const struct stop_harm *harm, const struct thread *thread,
			      uint64_t signals);
