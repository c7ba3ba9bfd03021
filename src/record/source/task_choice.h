/*
 * Chooses which of a runtime's tasks to read, and with what weight. Of few, all are read. Many are
 * divided into strata by what earlier reads found, and a random few of each stand for it. So a
 * request among thousands of idle connections is still read each time, whether it is a new task or
 * one that has woken.
 */
#pragma once

#include "base/map.h"
#include "base/random.h"
#include "runtime/task.h"
#include "target/memory_watch.h"

enum task_stratum {
	STRATUM_RECENT, /* new, or changed of late */
	STRATUM_NEXT,	/* unread, and it is their turn */
	STRATUM_UNREAD, /* since they began or last woke */
	STRATUM_RARE,
	STRATUM_COMMON, /* many others were last seen in the same place */
	STRATUM_ABSENT,
	STRATUM_COUNT,
};

struct known_task;

/* All zeros at first. */
struct task_choice {
	struct map by_address;
	struct map counts; /* of tasks, by fingerprint */
	struct stratum {
		ARRAY(struct known_task *) members;
	} strata[STRATUM_COUNT];
	struct memory_watch signs;
	uint64_t version;   /* of the listing */
	size_t next_listed; /* whose turn it is, if it is unread */
	bool is_partial;    /* the latest choice was */
	uint64_t changes;
	struct random random;
};

struct chosen_task {
	uint64_t address;
	uint64_t samples; /* that it stands for */
};

typedef ARRAY(struct chosen_task) chosen_task_list;

/* Leaves it as at first. */
void task_choice_deinit(struct task_choice *choice);

/* Replaces `chosen`, whose samples add up to `slots` for each task. Returns true if it has all. */
bool task_choice_choose(struct task_choice *choice, const struct task_listing *listing,
			const struct memory *memory, uint64_t slots, chosen_task_list *chosen);
/* For each that was chosen: any number that changes when the task does, or 0 if it is absent. */
void task_choice_note(struct task_choice *choice, uint64_t address, uint64_t fingerprint);
