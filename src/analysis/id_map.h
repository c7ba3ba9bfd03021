/* Turns the ids of a run that has ended into those of a profile, copying only what is used. */
#pragma once

#include "analysis/processes.h"
#include "analysis/profile.h"
#include "analysis/source_paths.h"

struct id_map {
	struct profile *profile;
	const struct run *run;
	int64_t start_unix_usec; /* of the recording */
	uint32_t origin;
	struct map processes; /* the run's latest, by pid */
	struct source_paths paths;
	/* By the run's id; 0 until first needed. */
	frame_id *frames;
	stack_id *stacks;
	thread_id *threads;
};

/* `origins` is kept with the profile, and finds origins that the profile already has. */
void id_map_init(struct id_map *ids, struct profile *profile, struct interner *origins,
		 const struct run *run, int64_t offset_usec);
void id_map_deinit(struct id_map *ids);

string_id id_map_string(struct id_map *ids, string_id id);
frame_id id_map_frame(struct id_map *ids, frame_id id);
/* Changes both ids in place. If the view leaves the thread out, both become 0 and it fails. */
bool id_map_thread_and_stack(struct id_map *ids, thread_id *thread, stack_id *stack);
bool id_map_activity(struct id_map *ids, struct activity *activity);

/* The words as one line; 0 if there are none. */
string_id add_command_line(struct profile *profile, const word_list *words);
