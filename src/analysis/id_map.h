/* Turns the ids of a run that has ended into those of a profile, copying only what is used. */
#pragma once

#include "analysis/profile.h"

struct import {
	struct profile *profile;
	const struct run *run;
	int64_t start_unix_usec; /* of the recording */
	uint32_t origin;
	struct table commands; /* by pid */
	/* By the run's id; 0 until first needed. */
	frame_id *frames;
	stack_id *stacks;
	thread_id *threads;
};

/* `origins` belongs with the profile, and recognises those that it already has. */
void import_init(struct import *import, struct profile *profile, struct interner *origins,
		 const struct run *run, int64_t offset_usec);
void import_deinit(struct import *import);

string_id import_string(struct import *import, string_id id);
frame_id import_frame(struct import *import, frame_id id);
/* Changes both ids in place. If the view leaves the thread out, both become 0 and it fails. */
bool import_thread_and_stack(struct import *import, thread_id *thread, stack_id *stack);
bool import_activity(struct import *import, struct activity *activity);

/* The words as one line; 0 if there are none. */
string_id import_command(struct profile *profile, const word_list *words);
