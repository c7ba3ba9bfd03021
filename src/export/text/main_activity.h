/* What each thread spent most on. */
#pragma once

#include "analysis/profile.h"

struct main_activity {
	uint64_t amount;
	frame_id frame;
	string_id syscall;
	string_id waits_on; /* if most of that was on one thing */
	bool queued;
	/* The same among the user's own frames; 0 if it has none. */
	frame_id own_frame;
	uint64_t own_amount;
	uint64_t total;
};

/* A new array, by thread id. */
struct main_activity *find_main_activities(const struct profile *profile);
/* A new string: a function, with the system call if the thread waited in one. */
char *describe_activity(const struct catalog *catalog, const struct main_activity *activity);
