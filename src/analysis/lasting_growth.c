#include "analysis/lasting_growth.h"

#include "analysis/causes.h"
#include "analysis/charge.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define LONGEST_PAUSE_USEC (250 * USEC_PER_MSEC)
#define LONGEST_SHUTDOWN_USEC (10 * USEC_PER_SEC)

/* The shutdown begins where the process held most, within the releases that lead up to its end. */
void drop_shutdown(resident_change_list *changes, const struct run *run, int32_t pid,
		   int64_t end_usec)
{
	size_t first = changes->count;
	int64_t fall = 0, greatest_fall = 0, next_usec = end_usec;
	for (size_t i = changes->count; i-- > 0;) {
		const struct resident_change *change = &changes->items[i];
		if (change->ts_usec < next_usec - LONGEST_PAUSE_USEC ||
		    change->ts_usec < end_usec - LONGEST_SHUTDOWN_USEC)
			break;
		if (run_thread(run, change->thread)->pid != pid)
			continue;
		fall += change->released ? (int64_t)change->bytes : -(int64_t)change->bytes;
		if (fall < -greatest_fall / 4 && greatest_fall > 0)
			break;
		if (change->released)
			next_usec = change->ts_usec;
		if (fall > greatest_fall) {
			greatest_fall = fall;
			first = i;
		}
	}
	size_t count = first;
	for (size_t i = first; i < changes->count; i++)
		if (run_thread(run, changes->items[i].thread)->pid != pid)
			changes->items[count++] = changes->items[i];
	changes->count = count;
}

/* One thread and stack. */
struct site {
	uint32_t cause;
	int64_t touched;
	int64_t held;
	uint64_t stayed;
};

struct cause_totals {
	struct given_back shown;
	int64_t largest_site;
	int64_t released;
	int64_t first_release_usec;
	int64_t touched_again;
	int64_t held;
	int64_t held_by_sites; /* that hold anything */
	int64_t passing;       /* what it holds at some time, and will give back */
};

/* The start or the end of the life of pages that were released. */
struct edge {
	int64_t usec;
	int64_t bytes;
	uint32_t cause;
};

struct growth_sums {
	struct table sites; /* by struct activity */
	ARRAY(struct cause_totals) causes;
	ARRAY(struct edge) edges;
};

static void growth_sums_deinit(struct growth_sums *sums)
{
	table_deinit(&sums->sites);
	array_deinit(&sums->causes);
	array_deinit(&sums->edges);
}

static struct site *site_of(struct growth_sums *sums, const struct resident_change *change)
{
	struct activity key = {.thread = change->thread, .stack = change->stack};
	return table_at(&sums->sites, &key, sizeof key);
}

static struct cause_totals *totals_of(struct growth_sums *sums, uint32_t cause)
{
	array_extend(&sums->causes, (size_t)cause + 1);
	return &sums->causes.items[cause];
}

static void add_change(struct growth_sums *sums, const struct resident_change *change)
{
	struct cause_totals *cause = totals_of(sums, change->cause);
	struct site *site = site_of(sums, change);
	int64_t bytes = (int64_t)change->bytes;
	site->cause = change->cause;
	site->held += change->released ? -bytes : bytes;
	site->touched += change->released ? 0 : bytes;
	if (!change->released)
		return;
	if (!cause->released)
		cause->first_release_usec = change->ts_usec;
	cause->released += bytes;
	array_push(&sums->edges, (struct edge){change->touched_usec, bytes, change->cause});
	array_push(&sums->edges, (struct edge){change->ts_usec, -bytes, change->cause});
}

/* At one instant, starts come first. */
static int by_time(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	return COMPARE(a->usec, b->usec) ?: COMPARE(b->bytes, a->bytes);
}

static void sum_causes(struct growth_sums *sums, const resident_change_list *changes)
{
	array_sort(&sums->edges, by_time);
	array_for_each (edge, &sums->edges) {
		struct cause_totals *cause = totals_of(sums, edge->cause);
		cause->passing += edge->bytes;
		cause->shown.most_at_once =
			MAX(cause->shown.most_at_once, (uint64_t)MAX(cause->passing, 0));
	}
	array_for_each (change, changes) {
		if (change->is_charged || change->released)
			continue;
		struct cause_totals *cause = totals_of(sums, change->cause);
		if (cause->released && change->ts_usec >= cause->first_release_usec)
			cause->touched_again += (int64_t)change->bytes;
	}
	for (uint32_t row = 1; row <= table_count(&sums->sites); row++) {
		const struct site *site = table_value(&sums->sites, row);
		struct cause_totals *cause = totals_of(sums, site->cause);
		cause->held += site->held;
		cause->held_by_sites += MAX(site->held, 0);
		if (site->touched > cause->largest_site) {
			cause->largest_site = site->touched;
			cause->shown.stack =
				((const struct activity *)table_key(&sums->sites, row))->stack;
		}
	}
}

/* It came and went once: nearly all that it released, it had held at one time. */
static bool is_spike(const struct cause_totals *cause)
{
	int64_t at_once = (int64_t)cause->shown.most_at_once;
	return MAX(cause->released - at_once, cause->held) < at_once / 4;
}

static void charge_sites(struct profile *profile, struct growth_sums *sums)
{
	for (uint32_t row = 1; row <= table_count(&sums->sites); row++) {
		struct site *site = table_value(&sums->sites, row);
		struct cause_totals *cause = totals_of(sums, site->cause);
		int64_t stayed =
			cause->held - MIN((int64_t)cause->shown.most_at_once, cause->touched_again);
		if (stayed > 0 && site->held > 0)
			site->stayed = (uint64_t)((double)site->held *
						  ((double)stayed / (double)cause->held_by_sites));
		site->stayed = MIN(site->stayed, (uint64_t)site->touched);
		if (profile->view.keeps_spikes && is_spike(cause)) {
			profile->resident.in_spikes += (uint64_t)site->touched - site->stayed;
			site->stayed = (uint64_t)site->touched;
		}
		cause->shown.bytes += (uint64_t)site->touched - site->stayed;
		if (site->stayed)
			add_charge(profile, METRIC_RSS,
				   &(struct charge){
					   *(const struct activity *)table_key(&sums->sites, row),
					   .cost.amount = site->stayed});
	}
}

/* Spreads what stayed of each site over its touches. */
static void list_lasting_growth(struct timeline *timeline, struct growth_sums *sums)
{
	array_for_each (change, &timeline->changes) {
		uint64_t bytes = change->released ? 0 : change->bytes;
		if (bytes && !change->is_charged) {
			struct site *site = site_of(sums, change);
			bytes = (uint64_t)((__uint128_t)site->stayed * bytes /
					   (uint64_t)site->touched);
			site->stayed -= bytes;
			site->touched -= (int64_t)change->bytes;
		}
		if (bytes)
			array_push(&timeline->lasting,
				   (struct memory_growth){change->ts_usec, change->thread,
							  change->stack, bytes, change->estimated});
	}
}

static void sum_touches(struct resident_totals *totals, const struct timeline *timeline)
{
	array_for_each (change, &timeline->changes) {
		if (change->released || change->is_charged)
			continue;
		const struct catalog *catalog = timeline->catalog;
		struct stack stack = catalog_stack(catalog, change->stack);
		totals->touched += change->bytes;
		if (change->estimated && stack.depth > 0 &&
		    catalog_frame(catalog, stack.frames[stack.depth - 1])->language !=
			    LANGUAGE_MARKER)
			totals->estimated += change->bytes;
	}
}

static int by_bytes(const void *left, const void *right)
{
	const struct given_back *a = left, *b = right;
	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->stack, b->stack);
}

void charge_lasting_growth(struct profile *profile)
{
	struct timeline *timeline = &profile->timeline;
	AUTO(causes_deinit) struct causes causes = {0};
	AUTO(growth_sums_deinit) struct growth_sums sums = {.sites = TABLE_OF(struct site)};
	array_for_each (change, &timeline->changes) {
		if (change->is_charged)
			continue;
		change->cause = cause_of(&causes, timeline->catalog, change->stack);
		add_change(&sums, change);
	}
	sum_causes(&sums, &timeline->changes);
	charge_sites(profile, &sums);
	list_lasting_growth(timeline, &sums);
	sum_touches(&profile->resident, timeline);
	array_for_each (cause, &sums.causes) {
		profile->resident.given_back += cause->shown.bytes;
		if (cause->shown.bytes)
			array_push(&profile->resident.givers, cause->shown);
	}
	array_sort(&profile->resident.givers, by_bytes);
}
