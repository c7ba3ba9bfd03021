/* Turns the ids of a run that has ended into those of a profile, copying only what is used. */
#pragma once

#include "analysis/profile.h"
#include "analysis/view_copier.h"

struct id_map {
	struct profile *profile;
	const struct run *run;
	int64_t start_unix_usec; /* of the recording */
	uint32_t origin;
	struct map processes; /* the run's latest, by pid */
	struct view_copier copier;
	thread_id *threads; /* by the run's id; 0 until first needed */
};

/* `origins` is kept with the profile, and finds origins that the profile already has. */
void id_map_init(struct id_map *ids, struct profile *profile, struct interner *origins,
		 const struct run *run, int64_t offset_usec);
void id_map_deinit(struct id_map *ids);

/* Changes both ids in place. If the view leaves either out, both become 0 and it fails. */
bool id_map_thread_and_stack(struct id_map *ids, thread_id *thread, stack_id *stack);
bool id_map_activity(struct id_map *ids, struct activity *activity);
/* Keeps those of the files that the profile has frames in. */
void id_map_file_digests(struct id_map *ids);

/* The words as one line; 0 if there are none. */
string_id add_command_line(struct profile *profile, const word_list *words);
