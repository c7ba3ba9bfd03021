#include "analysis/comparison.h"

#include "analysis/pairing.h"
#include "analysis/task_totals.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <math.h>

enum { NOISE_DEVIATIONS = 3, DEVIATIONS_BEYOND_LIMIT = 2, LENGTH_TOLERANCE_DIVISOR = 10 };

static double change_noise(struct change change)
{
	return NOISE_DEVIATIONS * sqrt(change.variance);
}

bool change_is_noise(struct change change)
{
	return fabs(change_size(change)) <= change_noise(change);
}

double change_allowed(struct change change, double percent)
{
	return fmax(change_noise(change), change.before * percent / 100 +
						  DEVIATIONS_BEYOND_LIMIT * sqrt(change.variance));
}

static void add_amount(struct change *change, const struct comparison *comparison,
		       const struct profile *profile, uint64_t amount, double variance)
{
	double scale = comparison->rates
			       ? (double)USEC_PER_SEC / (double)MAX(profile->covered_usec, 1)
			       : 1;
	*(profile == comparison->baseline ? &change->before : &change->after) +=
		(double)amount * scale;
	/* Threads that are sampled side by side all gain the same when a run takes longer. */
	if (profile_counts_wall_time(profile) && profile->covered_usec)
		variance *= fmax((double)amount / (double)profile->covered_usec,
				 samples_per_read(profile));
	change->variance += variance * scale * scale;
}

struct change compare_totals(const struct comparison *comparison, const struct scope *scope)
{
	struct change change = {0};
	const struct profile *const both[] = {comparison->baseline, comparison->profile};
	for (size_t i = 0; i < COUNT_OF(both); i++) {
		struct cost cost = scope_cost(scope, both[i]);
		add_amount(&change, comparison, both[i], cost.amount, cost.variance);
	}
	return change;
}

/* Rows are keyed by the profile's function, or by the baseline's where it has no partner. */
static void add_side(struct table *changes, const struct comparison *comparison,
		     const struct profile *profile, const struct scope *scope)
{
	bool is_baseline = profile == comparison->baseline;
	AUTO_FREE frame_id *partners =
		is_baseline ? pair_functions(profile, comparison->profile) : NULL;
	AUTO(place_table_deinit) struct place_table places;
	place_table_init(&places, &profile->catalog, profile->view.lines);
	AUTO_ARRAY rank_list ranks = rank_functions(profile, scope, &places);
	AUTO_FREE struct variances *variances = find_variances(profile, scope, &places);
	array_for_each (rank, &ranks) {
		frame_id partner = is_baseline ? partners[rank->frame] : rank->frame;
		const struct frame *frame =
			partner ? catalog_frame(&comparison->profile->catalog, partner)
				: catalog_frame(&profile->catalog, rank->frame);
		uint32_t key[] = {partner != 0, frame->function, frame->path,
				  (uint32_t)place_table_get(&places, rank->place)->line};
		struct function_change *change = table_at(changes, key, sizeof key);
		change->profile = profile;
		change->frame = rank->frame;
		add_amount(&change->self, comparison, profile, rank_self(rank),
			   variances[rank->place].self);
		add_amount(&change->total, comparison, profile, rank_total(rank),
			   variances[rank->place].total);
	}
}

function_change_list compare_functions(const struct comparison *comparison,
				       const struct scope *scope)
{
	AUTO(table_deinit) struct table changes = TABLE_OF(struct function_change);
	add_side(&changes, comparison, comparison->baseline, scope);
	add_side(&changes, comparison, comparison->profile, scope);
	function_change_list list = {0};
	for (uint32_t row = 1; row <= table_count(&changes); row++)
		array_push(&list, *(struct function_change *)table_value(&changes, row));
	return list;
}

bool lengths_differ(const struct comparison *comparison)
{
	int64_t before = comparison->baseline->covered_usec,
		after = comparison->profile->covered_usec;
	return metric_grows_with_time(comparison->profile->view.metric) && before && after &&
	       llabs(after - before) >= MIN(before, after) / LENGTH_TOLERANCE_DIVISOR;
}
