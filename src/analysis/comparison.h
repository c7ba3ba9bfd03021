/* Compares a profile with a baseline, and tells changes from the noise of sampling. */
#pragma once

#include "analysis/profile_ranking.h"

struct comparison {
	const struct profile *baseline;
	const struct profile *profile;
	bool rates; /* amounts are divided by the seconds that each profile covers */
};

/* An amount in both profiles. */
struct change {
	double before;
	double after;
	double variance; /* of their difference */
};

static inline double change_size(struct change change)
{
	return change.after - change.before;
}

/* Whether it is within three standard deviations. */
bool change_is_noise(struct change change);
/*
 * The most growth that passes a limit of this percentage. More than that is no noise, and is two
 * standard deviations beyond the limit.
 */
double change_allowed(struct change change, double percent);

struct function_change {
	const struct profile *profile; /* that the frame belongs to */
	frame_id frame;
	struct change self;
	struct change total;
};

typedef ARRAY(struct function_change) function_change_list;

struct change compare_totals(const struct comparison *comparison, const struct scope *scope);
function_change_list compare_functions(const struct comparison *comparison,
				       const struct scope *scope);

/* Whether the amounts grow with the time that is covered, and that differs by a tenth or more. */
bool lengths_differ(const struct comparison *comparison);
