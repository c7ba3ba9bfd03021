#include "heap/object_patches.h"

#include "base/macros.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), TABLE_WORDS = sizeof(struct object_allocator) / WORD };

#define FIELD(hooks, field) ((hooks) + offsetof(struct hooks, objects.field))

static struct object_hooks read_hooks(const struct writable_memory *target, uint64_t hooks)
{
	struct object_hooks objects = {0};
	memory_read(&target->memory, FIELD(hooks, wrappers), &objects, sizeof objects);
	return objects;
}

bool object_patches_are_planned(const struct writable_memory *target, uint64_t hooks)
{
	return read_hooks(target, hooks).found.tables[OBJECT_DOMAINS - 1] != 0;
}

void object_patches_plan(const struct writable_memory *target, uint64_t hooks,
			 const struct object_allocators *found)
{
	struct object_allocator next[OBJECT_DOMAINS] = {0};
	for (size_t i = 0; i < OBJECT_DOMAINS; i++)
		memory_read(&target->memory, found->tables[i], &next[i], sizeof *next);
	if (memory_write(target, FIELD(hooks, next), next, sizeof next))
		memory_write(target, FIELD(hooks, found), found, sizeof *found);
}

struct words {
	uint64_t at[TABLE_WORDS];
};

static struct words words_of(const struct object_allocator *allocator)
{
	struct words words;
	memcpy(&words, allocator, sizeof words);
	return words;
}

static bool has_known_allocators(const struct writable_memory *target,
				 const struct object_hooks *objects, size_t domain)
{
	struct words next = words_of(&objects->next[domain]), now;
	struct words wrappers = words_of(&objects->wrappers[domain]);
	bool is_known =
		memory_read(&target->memory, objects->found.tables[domain], &now, sizeof now);
	for (size_t i = 0; is_known && i < TABLE_WORDS; i++)
		is_known = now.at[i] == next.at[i] || (i > 0 && now.at[i] == wrappers.at[i]);
	return is_known;
}

/*
 * The context stays, so a thread may use a table at any moment. free is its last word, and is
 * wrapped first: no block is sampled or watched whose end would be missed. With pymalloc the shim
 * takes that wrapper out again itself.
 */
static bool replace_all(const struct writable_memory *target, const struct object_hooks *objects,
			const struct object_allocator goals[OBJECT_DOMAINS])
{
	for (size_t i = TABLE_WORDS; i-- > 1;) {
		for (size_t domain = 0; domain < OBJECT_DOMAINS; domain++) {
			uint64_t goal = words_of(&goals[domain]).at[i];
			if (!goal || !has_known_allocators(target, objects, domain) ||
			    !memory_write_word(target, objects->found.tables[domain] + i * WORD,
					       goal))
				return false;
		}
	}
	return true;
}

static void set_switches(const struct writable_memory *target, uint64_t hooks,
			 uint64_t watched_interpreter, uint64_t largest_in_arena)
{
	memory_write_word(target, FIELD(hooks, watched_interpreter), watched_interpreter);
	memory_write_word(target, FIELD(hooks, largest_in_arena), largest_in_arena);
}

bool object_patches_apply(const struct writable_memory *target, uint64_t hooks)
{
	struct object_hooks objects = read_hooks(target, hooks);
	set_switches(target, hooks, objects.found.free_lists.main_interpreter,
		     objects.found.largest_in_arena);
	if (replace_all(target, &objects, objects.wrappers))
		return true;
	set_switches(target, hooks, NO_MAIN_INTERPRETER, 0);
	return false;
}

void object_patches_remove(const struct writable_memory *target, uint64_t hooks)
{
	struct object_hooks objects = read_hooks(target, hooks);
	set_switches(target, hooks, NO_MAIN_INTERPRETER, 0);
	replace_all(target, &objects, objects.next);
}

bool object_patches_show_shutdown(const struct writable_memory *target, uint64_t hooks)
{
	uint64_t flag = 1; /* a process that cannot be read any more is ending */
	memory_read(&target->memory, read_hooks(target, hooks).found.shutdown_flag, &flag,
		    sizeof flag);
	return flag != 0;
}

void object_patches_ignore_shutdown(const struct writable_memory *target, uint64_t hooks)
{
	memory_write_word(target, FIELD(hooks, found.shutdown_flag), 0);
}
