#include "record/writer/raw_stack.h"

#include "base/alloc.h"
#include "base/hash.h"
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

static struct table_entry *entry_of(const void *key)
{
	return CONTAINER_OF(key, struct table_entry, key);
}

static void link_entry(struct map *entries, uint64_t hash, struct table_entry *entry)
{
	entry->next = map_get(entries, hash);
	map_put(entries, hash, entry);
}

static const void *intern(struct map *entries, const void *key, size_t size, bool *is_new)
{
	uint64_t hash = hash_bytes(key, size);
	struct table_entry *entry = map_get(entries, hash);
	while (entry && (entry->size != size || memcmp(entry->key, key, size) != 0))
		entry = entry->next;
	*is_new = !entry;
	if (!entry) {
		entry = xcalloc(1, sizeof *entry + size);
		entry->size = (uint32_t)size;
		memcpy(entry->key, key, size);
		link_entry(entries, hash, entry);
	}
	return entry->key;
}

static void *key_buffer(struct stack_table *table, size_t size)
{
	array_extend(&table->key, size / sizeof *table->key.items + 1);
	return table->key.items;
}

static const struct raw_frame *add_frame(struct stack_table *table, const struct raw_frame *key,
					 size_t size)
{
	bool is_new;
	const struct raw_frame *frame = intern(&table->frames, key, size, &is_new);
	if (is_new) {
		array_push(&table->new_frames, frame);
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
						const char *function, const char *path,
						struct source_span span)
{
	size_t size = sizeof(struct named_frame) + strlen(function) + 1 + strlen(path) + 1;
	struct named_frame *key = key_buffer(table, size);
	*key = (struct named_frame){.language = language, .span = span};
	stpcpy(stpcpy(key->text, function) + 1, path);
	return add_frame(table, &key->raw, size);
}

const struct raw_frame *stack_table_marker_frame(struct stack_table *table, const char *name)
{
	struct source_span nowhere = {.column = NO_COLUMN, .end_column = NO_COLUMN};
	return stack_table_named_frame(table, "marker", name, "", nowhere);
}

const struct raw_stack *stack_table_stack(struct stack_table *table, const raw_frame_list *frames,
					  bool truncated)
{
	size_t frame_bytes = frames->count * sizeof *frames->items;
	struct raw_stack *key = key_buffer(table, sizeof *key + frame_bytes);
	*key = (struct raw_stack){(uint32_t)frames->count, truncated};
	memcpy(key->frames, frames->items, frame_bytes);

	bool is_new;
	const struct raw_stack *stack =
		intern(&table->stacks, key, sizeof *key + frame_bytes, &is_new);
	for (uint32_t i = 0; is_new && i < stack->depth; i++)
		entry_of(stack->frames[i])->holds++;
	return stack;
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

static entry_list remove_entries(struct map *entries, bool keep_held)
{
	entry_list removed = {0};
	struct map kept = {0};
	map_for_each (slot, entries) {
		for (struct table_entry *entry = slot->value, *next; entry; entry = next) {
			next = entry->next;
			if (keep_held && entry->holds > 0)
				link_entry(&kept, slot->key, entry);
			else
				array_push(&removed, entry);
		}
	}
	map_deinit(entries);
	*entries = kept;
	return removed;
}

struct stack_garbage stack_table_sweep(struct stack_table *table)
{
	struct stack_garbage garbage = {.stacks = remove_entries(&table->stacks, true)};
	array_for_each (entry, &garbage.stacks) {
		const struct raw_stack *stack = (const void *)(*entry)->key;
		for (uint32_t i = 0; i < stack->depth; i++)
			entry_of(stack->frames[i])->holds--;
	}
	garbage.frames = remove_entries(&table->frames, true);

	expire_memos(table);
	table->new_frames.count = 0;
	map_for_each (slot, &table->frames)
		for (const struct table_entry *entry = slot->value; entry; entry = entry->next)
			array_push(&table->new_frames, (const void *)entry->key);
	return garbage;
}

void stack_garbage_deinit(struct stack_garbage *garbage)
{
	array_for_each (entry, &garbage->frames) {
		const struct raw_frame *frame = (const void *)(*entry)->key;
		if (frame->image)
			image_release(frame->image);
		free(*entry);
	}
	array_for_each (entry, &garbage->stacks)
		free(*entry);
	array_deinit(&garbage->frames);
	array_deinit(&garbage->stacks);
}

void stack_table_deinit(struct stack_table *table)
{
	struct stack_garbage everything = {remove_entries(&table->frames, false),
					   remove_entries(&table->stacks, false)};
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
