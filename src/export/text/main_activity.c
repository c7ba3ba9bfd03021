#include "export/text/main_activity.h"

#include "analysis/place.h"
#include "analysis/profile_ranking.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "code/ownership.h"
#include "code/package.h"
#include "export/text/number_format.h"
#include "export/wait_names.h"

#include <string.h>

enum { OWN_DIVISOR = 100 };

static void find_main_waits(const struct profile *profile, struct main_activity *found)
{
	const struct catalog *catalog = &profile->catalog;
	AUTO(table_deinit) struct table sums = TABLE_OF(uint64_t);
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		const struct activity *activity = &entry->activity;
		struct main_activity *most = &found[activity->thread];
		if (!activity->waits_on || !most->frame || activity->syscall != most->syscall ||
		    catalog_frame(catalog, main_frame_of(catalog, activity))->function !=
			    catalog_frame(catalog, most->frame)->function)
			continue;
		uint32_t key[] = {activity->thread, activity->waits_on};
		uint64_t *sum = table_at(&sums, key, sizeof key);
		*sum += entry->costs[profile->view.metric].amount;
		if (*sum > most->amount / 2)
			most->waits_on = activity->waits_on;
	}
}

/* All are found in one pass, since --limit may ask for thousands. */
struct main_activity *find_main_activities(const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	AUTO(table_deinit) struct table sums = TABLE_OF(uint64_t);
	struct main_activity *found =
		xcalloc((size_t)table_count(&profile->threads) + 1, sizeof *found);
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		const struct activity *activity = &entry->activity;
		frame_id frame = main_frame_of(catalog, activity);
		uint32_t key[] = {activity->thread, catalog_frame(catalog, frame)->function,
				  activity->syscall, activity->queued};
		uint64_t *sum = table_at(&sums, key, sizeof key);
		struct main_activity *most = &found[activity->thread];
		*sum += entry->costs[profile->view.metric].amount;
		most->total += entry->costs[profile->view.metric].amount;
		if (*sum > most->amount) {
			most->amount = *sum;
			most->frame = frame;
			most->syscall = activity->syscall;
			most->queued = activity->queued;
		}
		if (*sum > most->own_amount &&
		    frame_is_own(catalog, catalog_frame(catalog, frame))) {
			most->own_amount = *sum;
			most->own_frame = frame;
		}
	}
	if (profile->names_waits)
		find_main_waits(profile, found);
	return found;
}

/* A thread of a pool, or of Go, mostly waits in a library, so the user's code comes first. */
char *describe_activity(const struct catalog *catalog, const struct main_activity *activity)
{
	struct place place = place_of_frame(catalog, activity->frame, false);
	AUTO_FREE char *package = go_package(place.function, place.path);
	const char *function =
		package && strcmp(package, "runtime") == 0 ? "Go's runtime" : place.function;
	AUTO_FREE char *what = brief_wait(catalog_string(catalog, activity->waits_on));
	AUTO_FREE char *usual =
		activity->syscall
			? xasprintf("%s from %s%s%s", catalog_string(catalog, activity->syscall),
				    function, *what ? " on " : "", what)
			: xasprintf("%s%s%s%s", activity->queued ? "queued in " : "", function,
				    *what ? " on " : "", what);
	if (activity->own_amount == activity->amount ||
	    activity->own_amount <= activity->total / OWN_DIVISOR)
		return TAKE(usual);
	return xasprintf("%s (%s), else %s",
			 place_of_frame(catalog, activity->own_frame, false).function,
			 as_share(activity->own_amount, activity->total).text, usual);
}
