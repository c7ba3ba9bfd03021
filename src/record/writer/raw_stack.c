#include "record/writer/raw_stack.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/macros.h"
#include "model/catalog.h"

#include <string.h>

/* A program that keeps compiling code asks for memos without end. */
enum { MOST_MEMOS = 1 << 20 };

/* A frame or a stack, which is its own key. A stack holds each of its frames. */
struct table_entry {
	struct table_entry *next; /* with the same hash */
	uint32_t size;
	uint32_t holds;
	uint64_t key[];
};

/* What to sweep once an image is retired, so that the cost does not follow the whole table. */
struct image_use {
	struct image *image;
	raw_frame_list frames; /* never empty; they hold the image */
	struct map stacks;     /* by address */
};

static struct table_entry *entry_of(const void *key)
{
	return CONTAINER_OF(key, struct table_entry, key);
}

static void link_entry(struct map *entries, uint64_t hash, struct table_entry *entry)
{
	entry->next = map_get(entries, hash);
	map_put(entries, hash, entry);
}

static const void *find_key(const struct map *entries, uint64_t hash, const void *key, size_t size)
{
	for (const struct table_entry *entry = map_get(entries, hash); entry; entry = entry->next)
		if (entry->size == size && memcmp(entry->key, key, size) == 0)
			return entry->key;
	return NULL;
}

static const void *add_key(struct map *entries, uint64_t hash, const void *key, size_t size)
{
	struct table_entry *entry = xcalloc(1, sizeof *entry + size);
	entry->size = (uint32_t)size;
	memcpy(entry->key, key, size);
	link_entry(entries, hash, entry);
	return entry->key;
}

static void *key_buffer(struct stack_table *table, size_t size)
{
	array_extend(&table->key, size / sizeof *table->key.items + 1);
	return table->key.items;
}

static void image_use_destroy(struct image_use *use)
{
	array_deinit(&use->frames);
	map_deinit(&use->stacks);
	free(use);
}

/* As new, and with its image. */
static void list_frame(struct stack_table *table, const struct raw_frame *frame)
{
	array_push(&table->new_frames, frame);
	if (!frame->image)
		return;
	struct image_use *use = map_get(&table->images, (uintptr_t)frame->image);
	if (!use) {
		use = xcalloc(1, sizeof *use);
		use->image = frame->image;
		map_put(&table->images, (uintptr_t)frame->image, use);
	}
	array_push(&use->frames, frame);
}

/* With each of its images. */
static void set_stack_listed(struct stack_table *table, const struct raw_stack *stack, bool listed)
{
	const struct image *previous = NULL;
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct image *image = stack->frames[i]->image;
		if (!image || image == previous)
			continue;
		previous = image;
		struct image_use *use = map_get(&table->images, (uintptr_t)image);
		if (listed)
			map_put(&use->stacks, (uintptr_t)stack, (void *)stack);
		else
			map_remove(&use->stacks, (uintptr_t)stack);
	}
}

static const struct raw_frame *add_frame(struct stack_table *table, const struct raw_frame *key,
					 size_t size)
{
	uint64_t hash = hash_bytes(key, size);
	const struct raw_frame *frame = find_key(&table->frames, hash, key, size);
	if (!frame) {
		frame = add_key(&table->frames, hash, key, size);
		list_frame(table, frame);
		if (frame->image)
			image_retain(frame->image);
	}
	return frame;
}

const struct raw_frame *stack_table_native_frame(struct stack_table *table, struct raw_frame frame)
{
	return frame.image ? add_frame(table, &frame, sizeof frame)
			   : stack_table_marker_frame(table, "[unknown]");
}

const struct raw_frame *stack_table_named_frame(struct stack_table *table, const char *language,
						struct frame_text text, struct source_span span)
{
	const char *parts[] = {text.function, text.path, text.arguments ?: "", text.locals ?: ""};
	size_t size = sizeof(struct named_frame);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		size += strlen(parts[i]) + 1;
	struct named_frame *key = key_buffer(table, size);
	*key = (struct named_frame){.language = language, .span = span};
	char *end = key->text;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		end = stpcpy(end, parts[i]) + 1;
	return add_frame(table, &key->raw, size);
}

const struct raw_frame *stack_table_marker_frame(struct stack_table *table, const char *name)
{
	struct source_span nowhere = {.column = NO_COLUMN, .end_column = NO_COLUMN};
	return stack_table_named_frame(table, "marker",
				       (struct frame_text){.function = name, .path = ""}, nowhere);
}

static void count_new_stack(struct stack_table *table, const struct raw_stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		entry_of(stack->frames[i])->holds++;
	table->frames_in_new_stacks += stack->depth;
	if (table->allowance)
		allowance_spend(table->allowance, (uint64_t)stack->depth * WORK_OF_A_FRAME);
}

static const struct raw_stack *add_stack(struct stack_table *table, const raw_frame_list *frames,
					 bool truncated, const char *waits_on)
{
	size_t frame_bytes = frames->count * sizeof *frames->items;
	size_t size =
		sizeof(struct raw_stack) + frame_bytes + (waits_on ? strlen(waits_on) + 1 : 0);
	struct raw_stack *key = key_buffer(table, size);
	*key = (struct raw_stack){(uint32_t)frames->count, truncated, waits_on != NULL};
	memcpy(key->frames, frames->items, frame_bytes);
	if (waits_on)
		stpcpy((char *)&key->frames[key->depth], waits_on);

	uint64_t hash = hash_bytes(key, size);
	const struct raw_stack *stack = find_key(&table->stacks, hash, key, size);
	if (stack)
		return stack;
	if (key->depth > SHED_STACK_DEPTH && table->allowance &&
	    allowance_is_spent(table->allowance)) {
		table->stacks_shed++;
		raw_frame_list innermost = {.items = frames->items, .count = SHED_STACK_DEPTH};
		return add_stack(table, &innermost, true, waits_on);
	}
	stack = add_key(&table->stacks, hash, key, size);
	set_stack_listed(table, stack, true);
	count_new_stack(table, stack);
	return stack;
}

const struct raw_stack *stack_table_stack(struct stack_table *table, const raw_frame_list *frames,
					  bool truncated)
{
	return add_stack(table, frames, truncated, NULL);
}

const struct raw_stack *stack_table_waiting(struct stack_table *table,
					    const struct raw_stack *stack, const char *waits_on)
{
	if (!waits_on && !stack->has_waits_on)
		return stack;
	raw_frame_list frames = {.items = (const struct raw_frame **)stack->frames,
				 .count = stack->depth};
	return add_stack(table, &frames, stack->truncated, waits_on);
}

const struct raw_stack *stack_table_marker(struct stack_table *table, const char *name,
					   bool truncated)
{
	const struct raw_frame *frame = stack_table_marker_frame(table, name);
	return stack_table_stack(table, &(raw_frame_list){&frame, 1, 1}, truncated);
}

static void expire_memos(struct stack_table *table)
{
	table->expired_memos += table->memos.count;
	table->memos.count = 0;
}

uint64_t stack_table_memo(struct stack_table *table, const struct raw_frame *frame)
{
	if (table->memos.count >= MOST_MEMOS)
		expire_memos(table);
	array_push(&table->memos, frame);
	return table->expired_memos + table->memos.count;
}

raw_frame_list stack_table_take_new_frames(struct stack_table *table)
{
	raw_frame_list frames = table->new_frames;
	table->new_frames = (raw_frame_list){0};
	return frames;
}

static void release_frames(const struct raw_stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		entry_of(stack->frames[i])->holds--;
}

typedef ARRAY(const void *) key_list;

static key_list remove_entries(struct map *entries, bool keep_held)
{
	key_list removed = {0};
	struct map kept = {0};
	map_for_each (slot, entries) {
		for (struct table_entry *entry = slot->value, *next; entry; entry = next) {
			next = entry->next;
			if (keep_held && entry->holds > 0)
				link_entry(&kept, slot->key, entry);
			else
				array_push(&removed, entry->key);
		}
	}
	map_deinit(entries);
	*entries = kept;
	return removed;
}

static struct stack_garbage remove_all(struct stack_table *table, bool keep_held)
{
	struct stack_garbage garbage = {0};
	AUTO_ARRAY key_list stacks = remove_entries(&table->stacks, keep_held);
	array_for_each (stack, &stacks) {
		release_frames(*stack);
		array_push(&garbage.stacks, *stack);
	}
	AUTO_ARRAY key_list frames = remove_entries(&table->frames, keep_held);
	array_for_each (frame, &frames)
		array_push(&garbage.frames, *frame);

	map_for_each (slot, &table->images)
		image_use_destroy(slot->value);
	map_deinit(&table->images);
	return garbage;
}

struct stack_garbage stack_table_sweep(struct stack_table *table)
{
	struct stack_garbage garbage = remove_all(table, true);
	expire_memos(table);
	table->new_frames.count = 0;
	map_for_each (slot, &table->frames)
		for (const struct table_entry *entry = slot->value; entry; entry = entry->next)
			list_frame(table, (const void *)entry->key);
	map_for_each (slot, &table->stacks)
		for (const struct table_entry *entry = slot->value; entry; entry = entry->next)
			set_stack_listed(table, (const void *)entry->key, true);
	return garbage;
}

static void unlink_key(struct map *entries, const void *key)
{
	struct table_entry *entry = entry_of(key);
	uint64_t hash = hash_bytes(key, entry->size);
	struct table_entry *first = map_remove(entries, hash), **link = &first;
	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	if (first)
		map_put(entries, hash, first);
}

/* Returns what is left of `most_frames`. */
static uint64_t sweep_stacks_of(struct stack_table *table, const struct image_use *use,
				uint64_t most_frames, raw_stack_list *removed)
{
	size_t first = removed->count;
	map_for_each (slot, &use->stacks) {
		const struct raw_stack *stack = slot->value;
		if (most_frames == 0)
			break;
		if (entry_of(stack)->holds == 0) {
			array_push(removed, stack);
			most_frames -= MIN(most_frames, stack->depth);
		}
	}
	for (size_t i = first; i < removed->count; i++) {
		set_stack_listed(table, removed->items[i], false);
		release_frames(removed->items[i]);
		unlink_key(&table->stacks, removed->items[i]);
	}
	return most_frames;
}

static void sweep_frames_of(struct stack_table *table, struct image_use *use,
			    raw_frame_list *removed)
{
	for (size_t i = use->frames.count; i-- > 0;) {
		const struct raw_frame *frame = use->frames.items[i];
		if (entry_of(frame)->holds == 0) {
			array_push(removed, frame);
			unlink_key(&table->frames, frame);
			array_swap_remove(&use->frames, i);
		}
	}
	if (use->frames.count == 0)
		image_use_destroy(map_remove(&table->images, (uintptr_t)use->image));
}

struct stack_garbage stack_table_sweep_retired(struct stack_table *table, uint64_t most_frames)
{
	AUTO_ARRAY ARRAY(struct image_use *) retired = {0};
	map_for_each (slot, &table->images) {
		struct image_use *use = slot->value;
		if (image_is_retired(use->image))
			array_push(&retired, use);
	}
	struct stack_garbage garbage = {0};
	array_for_each (use, &retired)
		most_frames = sweep_stacks_of(table, *use, most_frames, &garbage.stacks);
	array_for_each (use, &retired)
		sweep_frames_of(table, *use, &garbage.frames);
	return garbage;
}

void stack_garbage_deinit(struct stack_garbage *garbage)
{
	array_for_each (frame, &garbage->frames) {
		image_release((*frame)->image);
		free(entry_of(*frame));
	}
	array_for_each (stack, &garbage->stacks)
		free(entry_of(*stack));
	array_deinit(&garbage->frames);
	array_deinit(&garbage->stacks);
}

void stack_table_deinit(struct stack_table *table)
{
	struct stack_garbage everything = remove_all(table, false);
	stack_garbage_deinit(&everything);
	array_deinit(&table->new_frames);
	array_deinit(&table->memos);
	array_deinit(&table->key);
}

const struct raw_stack *raw_stack_hold(const struct raw_stack *stack)
{
	if (stack)
		entry_of(stack)->holds++;
	return stack;
}

void raw_stack_release(const struct raw_stack *stack)
{
	if (stack)
		entry_of(stack)->holds--;
}

bool raw_stack_is_marker(const struct raw_stack *stack)
{
	return stack->depth == 1 && !stack->frames[0]->image &&
	       strcmp(((const struct named_frame *)stack->frames[0])->language, "marker") == 0;
}
