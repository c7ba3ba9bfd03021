#include "record/source/task_choice.h"

#include "base/alloc.h"
#include "base/macros.h"

#include <stdlib.h>

/* From each stratum at a time. The recent one has no more members than this. */
enum { MOST_READS = 32 };

struct known_task {
	uint64_t address;
	uint64_t version;     /* of the latest listing that had it */
	uint64_t fingerprint; /* 0 while it is absent, and before it is read */
	bool was_read;
	uint64_t last_change;
	enum task_stratum stratum;
	size_t index; /* in that */
};

void task_choice_deinit(struct task_choice *choice)
{
	map_for_each (slot, &choice->by_address)
		free(slot->value);
	map_deinit(&choice->by_address);
	map_deinit(&choice->counts);
	for (int stratum = 0; stratum < STRATUM_COUNT; stratum++)
		array_deinit(&choice->strata[stratum].members);
	*choice = (struct task_choice){0};
}

static void join(struct task_choice *choice, struct known_task *task, enum task_stratum stratum)
{
	task->stratum = stratum;
	task->index = choice->strata[stratum].members.count;
	array_push(&choice->strata[stratum].members, task);
}

static void leave(struct task_choice *choice, const struct known_task *task)
{
	struct stratum *stratum = &choice->strata[task->stratum];
	stratum->members.items[stratum->members.count - 1]->index = task->index;
	array_swap_remove(&stratum->members, task->index);
}

static void move(struct task_choice *choice, struct known_task *task, enum task_stratum stratum)
{
	if (task->stratum != stratum) {
		leave(choice, task);
		join(choice, task, stratum);
	}
}

static uintptr_t count_of(const struct task_choice *choice, uint64_t fingerprint)
{
	return (uintptr_t)map_get(&choice->counts, fingerprint);
}

static void set_fingerprint(struct task_choice *choice, struct known_task *task, uint64_t next)
{
	uintptr_t before = count_of(choice, task->fingerprint);
	if (before > 1)
		map_put(&choice->counts, task->fingerprint, (void *)(before - 1));
	else
		map_remove(&choice->counts, task->fingerprint);
	if (next)
		map_put(&choice->counts, next, (void *)(count_of(choice, next) + 1));
	task->fingerprint = next;
}

static enum task_stratum stratum_at_rest(const struct task_choice *choice,
					 const struct known_task *task)
{
	if (!task->fingerprint)
		return task->was_read ? STRATUM_ABSENT : STRATUM_UNREAD;
	return count_of(choice, task->fingerprint) > MOST_READS ? STRATUM_COMMON : STRATUM_RARE;
}

static void note_change(struct task_choice *choice, struct known_task *task)
{
	const struct stratum *recent = &choice->strata[STRATUM_RECENT];
	task->last_change = ++choice->changes;
	move(choice, task, STRATUM_RECENT);
	if (recent->members.count <= MOST_READS)
		return;
	struct known_task *oldest = task;
	array_for_each (member, &recent->members)
		if ((*member)->last_change < oldest->last_change)
			oldest = *member;
	move(choice, oldest, stratum_at_rest(choice, oldest));
}

static void drop_unlisted(struct task_choice *choice, struct stratum *stratum)
{
	for (size_t i = stratum->members.count; i-- > 0;) {
		struct known_task *task = stratum->members.items[i];
		if (task->version != choice->version) {
			leave(choice, task);
			set_fingerprint(choice, task, 0);
			free(map_remove(&choice->by_address, task->address));
		}
	}
}

static void follow_listing(struct task_choice *choice, const struct task_listing *listing)
{
	choice->version = listing->version;
	array_for_each (address, &listing->tasks) {
		struct known_task *task = map_get(&choice->by_address, *address);
		if (!task) {
			task = xcalloc(1, sizeof *task);
			task->address = *address;
			map_put(&choice->by_address, *address, task);
			join(choice, task, STRATUM_UNREAD);
			note_change(choice, task);
		}
		task->version = choice->version;
	}
	if (choice->by_address.count > listing->tasks.count)
		for (int stratum = 0; stratum < STRATUM_COUNT; stratum++)
			drop_unlisted(choice, &choice->strata[stratum]);
}

/* Taking turns would favour new members, which a growing stratum has no end of. */
static void choose_from(const struct stratum *stratum, uint64_t slots, struct random *random,
			chosen_task_list *chosen)
{
	size_t members = stratum->members.count, reads = MIN(members, MOST_READS);
	size_t first = members > reads ? random_below(random, members) : 0;
	uint64_t samples = members * slots;
	for (size_t i = 0; i < reads; i++) {
		size_t index = (first + members * i / reads) % members;
		array_push(chosen,
			   (struct chosen_task){stratum->members.items[index]->address,
						samples * (i + 1) / reads - samples * i / reads});
	}
}

bool task_choice_choose(struct task_choice *choice, const struct task_listing *listing,
			uint64_t slots, chosen_task_list *chosen)
{
	if (listing->version != choice->version)
		follow_listing(choice, listing);
	chosen->count = 0;
	for (int stratum = 0; stratum < STRATUM_COUNT; stratum++)
		choose_from(&choice->strata[stratum], slots, &choice->random, chosen);
	return chosen->count == choice->by_address.count;
}

void task_choice_note(struct task_choice *choice, uint64_t address, uint64_t fingerprint)
{
	struct known_task *task = map_get(&choice->by_address, address);
	bool has_changed = task->was_read && fingerprint != task->fingerprint;
	set_fingerprint(choice, task, fingerprint);
	task->was_read = true;
	if (has_changed)
		note_change(choice, task);
	else if (task->stratum != STRATUM_RECENT)
		move(choice, task, stratum_at_rest(choice, task));
}
