#include "analysis/waits.h"

#include "base/cleanup.h"
#include "base/text.h"

static bool starts_with_word(const char *text, const char *const words[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (starts_with(text, words[i]) && strchr(" .", text[strlen(words[i])]))
			return true;
	return false;
}

enum wait_kind wait_kind_of(const char *waits_on)
{
	static const char *const owned[] = {"mutex", "rwlock",	"RLock", "file lock",
					    "GIL",   "monitor", "lock"};
	/* The last four are reasons that goroutines give. */
	static const char *const ownerless[] = {
		"futex",   "condition",	 "internal lock", "Lock",      "Condition", "notify of",
		"park on", "sync.Mutex", "sync.RWMutex",  "sync.Cond", "semacquire"};
	if (!*waits_on)
		return WAIT_NO_LOCK;
	if (starts_with_word(waits_on, owned, COUNT_OF(owned)))
		return WAIT_OWNED_LOCK;
	return starts_with_word(waits_on, ownerless, COUNT_OF(ownerless)) ? WAIT_OWNERLESS_LOCK
									  : WAIT_NO_LOCK;
}

static struct wait_group *group_at(wait_group_list *groups, struct interner *keys,
				   string_id waits_on, string_id syscall)
{
	string_id key[] = {waits_on, waits_on ? 0 : syscall};
	uint32_t number = interner_add(keys, key, sizeof key);
	if (number > groups->count)
		array_push(groups, (struct wait_group){.waits_on = key[0], .syscall = key[1]});
	return &groups->items[number - 1];
}

static int by_time_waited(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;
	return COMPARE(b->usec, a->usec) ?: COMPARE(a->waits_on, b->waits_on) ?: COMPARE(a->syscall, b->syscall);
}

wait_group_list group_waits(const struct profile *profile, const bool *idle)
{
	wait_group_list groups = {0};
	AUTO(interner_deinit) struct interner keys = {0}, members = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		const struct activity *activity = &entry->activity;
		uint64_t usec = entry->costs[profile->view.metric].amount;
		if (!usec || phase_of(activity) != PHASE_WAITING)
			continue;
		struct wait_group *group =
			group_at(&groups, &keys, activity->waits_on, activity->syscall);
		uint32_t member[] = {group->waits_on, group->syscall, activity->thread};
		uint32_t known = interner_count(&members);
		bool is_new = interner_add(&members, member, sizeof member) > known;
		group->usec += usec;
		group->threads += is_new;
		group->idle_usec += idle[activity->thread] ? usec : 0;
		group->idle_threads += is_new && idle[activity->thread];
		array_push(&group->entries, row);
	}
	for (uint32_t row = 1; row <= table_count(&profile->held_waits); row++) {
		const struct held_wait *held = table_key(&profile->held_waits, row);
		struct wait_group *group = group_at(&groups, &keys, held->waits_on, 0);
		array_push(&group->held_waits, row);
	}
	array_sort(&groups, by_time_waited);
	return groups;
}

void wait_groups_deinit(wait_group_list *groups)
{
	array_for_each (group, groups) {
		array_deinit(&group->entries);
		array_deinit(&group->held_waits);
	}
	array_deinit(groups);
}
