/* A profile's waiting time, by what was waited on. */
#pragma once

#include "analysis/profile.h"

enum wait_kind {
	WAIT_NO_LOCK,
	WAIT_OWNED_LOCK,     /* of a kind that can say who holds it */
	WAIT_OWNERLESS_LOCK, /* of one that never does */
};

/* Takes the text of a waits_on. */
enum wait_kind wait_kind_of(const char *waits_on);

typedef ARRAY(uint32_t) row_number_list;

/* The waits on one thing, or in one system call where the thing is not known. */
struct wait_group {
	string_id waits_on;
	string_id syscall; /* 0 if there is a waits_on */
	uint64_t usec;
	uint64_t idle_usec; /* the part that is of threads which only idled */
	uint32_t threads;
	uint32_t idle_threads;
	row_number_list entries;    /* of the profile */
	row_number_list held_waits; /* the same */
};

typedef ARRAY(struct wait_group) wait_group_list;

/* The longest first. `idle` has a flag for each thread id. */
wait_group_list group_waits(const struct profile *profile, const bool *idle);
void wait_groups_deinit(wait_group_list *groups);
