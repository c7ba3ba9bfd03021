#include "record/source/task_choice.h"

#include "base/alloc.h"
#include "base/macros.h"

#include <stdlib.h>

enum {
	FEW_TASKS = 64,
	MOST_RECENT = 32,
	RECENT_READS = 16, /* without a change end that */
	MOST_RARE = 32,	   /* tasks in one place */
	MOST_NEXT = 96,
	LONGEST_SEARCH = 1024, /* for those */
	PAGES_PER_SCAN = 256,
};

/* At a time. */
static const size_t most_reads[STRATUM_COUNT] = {
	[STRATUM_RECENT] = MOST_RECENT, [STRATUM_NEXT] = MOST_NEXT, [STRATUM_UNREAD] = 32,
	[STRATUM_RARE] = MOST_RARE,	[STRATUM_COMMON] = 16,	    [STRATUM_ABSENT] = 8,
};

struct known_task {
	uint64_t address, sign_address;
	uint64_t version;     /* of the latest listing that had it */
	uint64_t fingerprint; /* 0 while it is absent, and before it is read */
	bool was_read;
	uint64_t last_change;
	uint64_t reads_since_change;
	enum task_stratum stratum;
	size_t index; /* in that */
};

void task_choice_deinit(struct task_choice *choice)
{
	map_for_each (slot, &choice->by_address)
		free(slot->value);
	map_deinit(&choice->by_address);
	map_deinit(&choice->counts);
	memory_watch_deinit(&choice->signs);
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
	return count_of(choice, task->fingerprint) > MOST_RARE ? STRATUM_COMMON : STRATUM_RARE;
}

static void note_change(struct task_choice *choice, struct known_task *task)
{
	const struct stratum *recent = &choice->strata[STRATUM_RECENT];
	task->last_change = ++choice->changes;
	task->reads_since_change = 0;
	move(choice, task, STRATUM_RECENT);
	if (recent->members.count <= MOST_RECENT)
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
			memory_watch_remove(&choice->signs, task->sign_address, task);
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
			task->sign_address = *address + listing->sign_offset;
			map_put(&choice->by_address, *address, task);
			memory_watch_add(&choice->signs, task->sign_address, listing->sign_size,
					 task);
			join(choice, task, STRATUM_UNREAD);
			note_change(choice, task);
		}
		task->version = choice->version;
	}
	if (choice->by_address.count > listing->tasks.count)
		for (int stratum = 0; stratum < STRATUM_COUNT; stratum++)
			drop_unlisted(choice, &choice->strata[stratum]);
}

/* A sign costs a hundredth of a reading. One that misleads only makes the samples coarser. */
static void find_woken(struct task_choice *choice, const struct memory *memory)
{
	AUTO_ARRAY watch_owner_list woken =
		memory_watch_scan(&choice->signs, memory, PAGES_PER_SCAN);
	array_for_each (owner, &woken) {
		struct known_task *task = *owner;
		set_fingerprint(choice, task, 0);
		task->was_read = false;
		note_change(choice, task);
	}
}

/* By chance alone, a task might never be read while others are made faster than they are read. */
static void give_turns(struct task_choice *choice, const address_list *listed)
{
	for (size_t left = MIN(listed->count, LONGEST_SEARCH);
	     left > 0 && choice->strata[STRATUM_NEXT].members.count < MOST_NEXT &&
	     choice->strata[STRATUM_UNREAD].members.count > most_reads[STRATUM_UNREAD];
	     left--) {
		choice->next_listed %= listed->count;
		struct known_task *task =
			map_get(&choice->by_address, listed->items[choice->next_listed++]);
		if (task->stratum == STRATUM_UNREAD)
			move(choice, task, STRATUM_NEXT);
	}
}

/* Taking turns would favour new members, which a growing stratum has no end of. */
static void choose_from(const struct stratum *stratum, size_t most, uint64_t slots,
			struct random *random, chosen_task_list *chosen)
{
	size_t members = stratum->members.count, reads = MIN(members, most);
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
			const struct memory *memory, uint64_t slots, chosen_task_list *chosen)
{
	if (choice->is_partial)
		find_woken(choice, memory);
	if (listing->version != choice->version)
		follow_listing(choice, listing);
	give_turns(choice, &listing->tasks);
	chosen->count = 0;
	bool are_few = choice->by_address.count <= FEW_TASKS;
	for (int stratum = 0; stratum < STRATUM_COUNT; stratum++)
		choose_from(&choice->strata[stratum], are_few ? FEW_TASKS : most_reads[stratum],
			    slots, &choice->random, chosen);
	choice->is_partial = chosen->count < choice->by_address.count;
	return !choice->is_partial;
}

void task_choice_note(struct task_choice *choice, uint64_t address, uint64_t fingerprint)
{
	struct known_task *task = map_get(&choice->by_address, address);
	bool has_changed = task->was_read && fingerprint != task->fingerprint;
	set_fingerprint(choice, task, fingerprint);
	task->was_read = true;
	if (has_changed)
		note_change(choice, task);
	else if (task->stratum != STRATUM_RECENT || ++task->reads_since_change >= RECENT_READS)
		move(choice, task, stratum_at_rest(choice, task));
}
