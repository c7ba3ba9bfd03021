/* Finds the unbroken stretches of time that a thread spent inside one function. */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

struct stretch {
	int64_t start_usec;
	int64_t end_usec;
	thread_id thread;
	size_t first; /* its spans, in the `spans` of the search */
	size_t count;
};

typedef ARRAY(struct stretch) stretch_list;

/* Set the first three members. `functions` does not tell lines apart. */
struct stretch_search {
	const struct profile *profile;
	struct place_table *functions;
	place_id function;

	span_list spans;	/* those inside it, by thread and then by time */
	stretch_list stretches; /* the longest first */
	uint64_t untimed_usec;	/* inside it, but with no sample times */
};

void stretch_search_run(struct stretch_search *search);
void stretch_search_deinit(struct stretch_search *search);

static inline int64_t stretch_length(const struct stretch *stretch)
{
	return stretch->end_usec - stretch->start_usec;
}

/* What a stretch was mostly in. */
struct stretch_summary {
	uint64_t phase_usec[PHASE_COUNT];
	string_id syscall; /* that it waited in most */
	/* From the root to the last frame that most of its samples have. */
	struct stack stack;
	uint32_t function_at; /* the index in it of the function's outermost call */
};

struct stretch_summary summarize_stretch(const struct stretch_search *search,
					 const struct stretch *stretch);

/*
 * Calls that follow one another at once make one stretch. This cuts it wherever it changes between
 * running and waiting, or goes on to another line or call, and returns the parts, the longest
 * first.
 */
stretch_list divide_stretch(const struct stretch_search *search, const struct stretch *stretch);
