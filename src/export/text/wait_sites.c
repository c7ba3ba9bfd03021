#include "export/text/wait_sites.h"

#include "analysis/call_site.h"
#include "analysis/tally.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"
#include "export/wait_names.h"

enum { MOST_STATES = 3, WIDEST_NAME = 60, COMMON_PERCENT = 90 };

/* Waits that are alike in these share a row. It has no padding. */
struct site_key {
	struct site_places places;
	string_id through;
	uint32_t deadlocked;
	uint32_t has_thread;
};

struct site_member {
	uint64_t usec;
	frame_id frame;		      /* the first of its site */
	const struct held_wait *held; /* NULL for a waiter */
};

typedef ARRAY(struct site_member) member_list;

struct sorter {
	struct report *report;
	struct table tally;   /* by struct site_key */
	struct table members; /* member_list, by the same keys and so in the same rows */
};

static void sorter_deinit(struct sorter *sorter)
{
	table_deinit(&sorter->tally);
	for (uint32_t row = 1; row <= table_count(&sorter->members); row++)
		array_deinit(table_value(&sorter->members, row));
	table_deinit(&sorter->members);
}

static void add_member(struct sorter *sorter, const struct activity *activity, uint64_t usec,
		       const struct held_wait *held)
{
	struct call_site site = call_site_of(&sorter->report->profile->catalog, activity);
	struct site_key key = {.places = places_of_site(&sorter->report->functions.places, site)};
	if (held)
		key = (struct site_key){key.places, held->through, held->deadlocked,
					held->pid != 0};
	tally_add(&sorter->tally, &key, sizeof key, usec);
	member_list *members = table_at(&sorter->members, &key, sizeof key);
	array_push(members, (struct site_member){usec, site.frames[0], held});
}

static struct place hottest_line(const struct catalog *catalog, const member_list *members)
{
	AUTO(table_deinit) struct table lines = EMPTY_TALLY;
	array_for_each (member, members)
		tally_add(&lines, &catalog_frame(catalog, member->frame)->line, sizeof(int32_t),
			  member->usec);
	struct place place = place_of_frame(catalog, members->items[0].frame, false);
	place.line = MAX(*(const int32_t *)tally_largest(&lines).key, 0);
	return place;
}

static char *name_place(const struct place *place, bool with_location)
{
	AUTO_FREE char *printable = utf8_printable(place->function);
	AUTO_FREE char *name = fit_function(printable, WIDEST_NAME);
	AUTO_FREE char *location = with_location ? place_location(place) : NULL;
	return location && *location ? xasprintf("%s (%s)", name, location) : TAKE(name);
}

static char *describe_stack(const struct report *report, const struct site_key *key,
			    const member_list *members)
{
	AUTO(word_list_deinit) word_list names = {0};
	struct place first = hottest_line(&report->profile->catalog, members);
	array_push(&names, name_place(&first, true));
	for (int i = 1; i < CALL_SITE_DEPTH && key->places.places[i]; i++) {
		const struct place *caller =
			function_table_place(&report->functions, key->places.places[i]);
		array_push(&names, name_place(caller, caller->line != 0));
	}
	return joined_with(&names, " < ");
}

static char *describe_threads(const struct profile *profile, const member_list *members)
{
	struct holding_thread {
		int32_t pid;
		int32_t tid;
		string_id name;
	};
	AUTO(table_deinit) struct table threads = EMPTY_TALLY;
	array_for_each (member, members) {
		struct holding_thread key = {member->held->pid, member->held->tid,
					     member->held->thread_name};
		tally_add(&threads, &key, sizeof key, member->usec);
	}
	const struct holding_thread *first = tally_largest(&threads).key;
	const char *name = profile_string(profile, first->name);
	uint32_t others = table_count(&threads) - 1;
	AUTO_FREE char *process =
		first->pid == profile->pid ? xstrdup("") : xasprintf(" of process %d", first->pid);
	AUTO_FREE char *more =
		others ? xasprintf(" and %s other%s", as_count(others).text, plural(others))
		       : xstrdup("");
	return xasprintf("thread %s%s(%d)%s%s", name, *name ? " " : "", first->tid, process, more);
}

static char *describe_states(const struct profile *profile, const member_list *members,
			     uint64_t usec)
{
	AUTO(table_deinit) struct table states = EMPTY_TALLY;
	array_for_each (member, members) {
		struct activity state = member->held->holder;
		state.stack = 0;
		tally_add(&states, &state, sizeof state, member->usec);
	}
	AUTO_ARRAY tallied_list ranked = tally_ranked(&states);
	if (ranked.count == 1)
		return state_label(&profile->catalog, ranked.items[0].key);
	AUTO(word_list_deinit) word_list parts = {0};
	uint64_t left = usec;
	for (size_t i = 0; i < MIN(ranked.count, MOST_STATES); i++) {
		AUTO_FREE char *label = state_label(&profile->catalog, ranked.items[i].key);
		array_push(&parts,
			   xasprintf("%s %s", as_share(ranked.items[i].amount, usec).text, label));
		left -= ranked.items[i].amount;
	}
	if (left)
		array_push(&parts, xasprintf("%s otherwise", as_share(left, usec).text));
	return joined_with(&parts, ", ");
}

static char *describe_holder(const struct profile *profile, const struct site_key *key,
			     const member_list *members, uint64_t usec)
{
	AUTO(word_list_deinit) word_list parts = {0};
	AUTO_FREE char *through = brief_wait(profile_string(profile, key->through));
	if (key->deadlocked)
		word_list_add(&parts, "DEADLOCK");
	if (key->through)
		array_push(&parts, xasprintf("at the end of a chain, through %s", through));
	if (key->has_thread) {
		array_push(&parts, describe_threads(profile, members));
		array_push(&parts, describe_states(profile, members, usec));
	}
	return parts.count ? joined_with(&parts, "; ") : NULL;
}

static struct wait_sites describe_sites(const struct sorter *sorter, size_t most)
{
	AUTO_ARRAY tallied_list ranked = tally_ranked(&sorter->tally);
	struct wait_sites sites = {.count = ranked.count};
	array_for_each (row, &ranked) {
		const struct site_key *key = row->key;
		const member_list *members = table_value(&sorter->members, row->row);
		sites.usec += row->amount;
		if (sites.first.count < most || key->deadlocked)
			array_push(
				&sites.first,
				(struct wait_site){row->amount,
						   describe_stack(sorter->report, key, members),
						   describe_holder(sorter->report->profile, key,
								   members, row->amount),
						   function_table_place(&sorter->report->functions,
									key->places.places[0])
								   ->language != LANGUAGE_MARKER,
						   key->deadlocked});
	}
	return sites;
}

static uint64_t time_within(struct report *report, const struct wait_group *group,
			    place_id function)
{
	const struct table *held_waits = &report->profile->held_waits;
	uint64_t usec = 0;
	array_for_each (row, &group->held_waits) {
		const struct held_wait *held = table_key(held_waits, *row);
		struct stack stack = catalog_stack(&report->profile->catalog, held->holder.stack);
		uint32_t i = 0;
		while (i < stack.depth &&
		       place_table_add_frame(&report->whole_functions, stack.frames[i]) != function)
			i++;
		usec += i < stack.depth ? *(uint64_t *)table_value(held_waits, *row) : 0;
	}
	return usec;
}

/*
 * A function that holds a lock while it calls several others is spread over several rows. The one
 * at which a thread starts is common to all that the thread does, and so says nothing.
 */
static void find_common_function(struct wait_sites *sites, const struct sorter *sorter,
				 const struct wait_group *group)
{
	struct report *report = sorter->report;
	struct tallied first = tally_largest(&sorter->tally);
	const member_list *members = table_value(&sorter->members, first.row);
	const struct held_wait *held = members->items[0].held;
	struct call_site site = call_site_of(&report->profile->catalog, &held->holder);
	double least = (double)group->usec * COMMON_PERCENT / 100;
	if ((double)first.amount >= least || !held->pid)
		return;
	for (int i = 0; i + 1 < CALL_SITE_DEPTH && site.frames[i + 1]; i++) {
		place_id function = place_table_add_frame(&report->whole_functions, site.frames[i]);
		sites->common_usec = time_within(report, group, function);
		if ((double)sites->common_usec >= least) {
			sites->common = name_place(
				place_table_get(&report->whole_functions, function), false);
			return;
		}
	}
}

struct wait_sites find_waiters(struct report *report, const struct wait_group *group, size_t most)
{
	const struct profile *profile = report->profile;
	AUTO(sorter_deinit) struct sorter sorter = {report, EMPTY_TALLY, TABLE_OF(member_list)};
	array_for_each (row, &group->entries) {
		const struct profile_entry *entry = profile_entry(profile, *row);
		add_member(&sorter, &entry->activity, entry->costs[profile->view.metric].amount,
			   NULL);
	}
	return describe_sites(&sorter, most);
}

struct wait_sites find_holders(struct report *report, const struct wait_group *group, size_t most)
{
	const struct table *held_waits = &report->profile->held_waits;
	AUTO(sorter_deinit) struct sorter sorter = {report, EMPTY_TALLY, TABLE_OF(member_list)};
	array_for_each (row, &group->held_waits) {
		const struct held_wait *held = table_key(held_waits, *row);
		add_member(&sorter, &held->holder, *(uint64_t *)table_value(held_waits, *row),
			   held);
	}
	struct wait_sites sites = describe_sites(&sorter, most);
	if (sites.count > 1)
		find_common_function(&sites, &sorter, group);
	return sites;
}

void wait_sites_deinit(struct wait_sites *sites)
{
	array_for_each (site, &sites->first) {
		free(site->stack);
		free(site->details);
	}
	array_deinit(&sites->first);
	free(sites->common);
}
