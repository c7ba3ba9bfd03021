/* Samples page faults, and turns each sample into a stack with the page that it touched. */
#pragma once

#include "record/source/fault_coverage.h"
#include "record/source/fault_holds.h"

struct touch {
	struct thread_key thread;
	const struct raw_stack *stack; /* held */
	uint64_t address;	       /* of the page */
	uint64_t faults;	       /* that it stands for */
	int64_t time_nsec;
	bool was_mapped; /* so the fault made nothing resident */
};

typedef ARRAY(struct touch) touch_list;

struct fault_samples {
	struct sampler *sampler;
	struct process_part part;
	bool is_sampling; /* if not, none of what follows is used */
	struct fault_rings rings;
	struct fault_coverage coverage;
	struct fault_holds *holds;
	uint64_t readings;
};

/* Tells the user if faults cannot be sampled. The other functions then do nothing. */
void fault_samples_init(struct fault_samples *faults, struct sampler *sampler);
/* Takes the events off the target. It may be called again. */
void fault_samples_deinit(struct fault_samples *faults);
void fault_samples_handle_event(struct fault_samples *faults, const struct process_event *event);

/* Whether a reading should come sooner than planned. */
bool fault_samples_are_urgent(const struct fault_samples *faults);
/* Adds to the touches of each process. */
void fault_samples_read(struct fault_samples *faults);
/* Their taker releases the stacks. */
touch_list *fault_samples_touches(const struct fault_samples *faults,
				  const struct process *process);
/* For a process that is new or has changed: finds its program, and what sampling that needs. */
void fault_samples_prepare(struct fault_samples *faults, struct process *process);
/* A thread has no events while it rests. */
void fault_samples_set_resting(struct fault_samples *faults, pid_t tid, bool is_resting);
/* Ends a reading: paces the events, and opens those that are lacking. */
void fault_samples_update(struct fault_samples *faults);
