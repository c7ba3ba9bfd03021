#include "image/jit_lines.h"

#include "base/alloc.h"

#include <string.h>

/* Each level has buckets 256 times as wide as the one below. A line lies in two at most. */
enum { FIRST_SHIFT = 12, LEVEL_SHIFT = 8, LEVELS = 7, BYTES_PER_BUCKET = 128 };

typedef ARRAY(uint32_t) bucket; /* rising indices of the list */

static uint64_t bucket_key(uint64_t address, unsigned level)
{
	return (address >> (FIRST_SHIFT + level * LEVEL_SHIFT)) * LEVELS + level;
}

void jit_lines_deinit(struct jit_lines *lines)
{
	map_for_each (slot, &lines->buckets) {
		array_deinit(slot->value);
		free(slot->value);
	}
	map_deinit(&lines->buckets);
	array_deinit(&lines->list);
	interner_deinit(&lines->names);
	*lines = (struct jit_lines){0};
}

static void add_to_bucket(struct jit_lines *lines, uint64_t key)
{
	bucket *indices = map_get(&lines->buckets, key);
	if (!indices) {
		indices = xcalloc(1, sizeof *indices);
		map_put(&lines->buckets, key, indices);
		lines->memory += BYTES_PER_BUCKET;
	}
	array_push(indices, (uint32_t)lines->list.count);
}

void jit_lines_add(struct jit_lines *lines, struct jit_line line)
{
	unsigned level = 0;
	while (level < LEVELS - 1 &&
	       bucket_key(line.end - 1, level) - bucket_key(line.start, level) > LEVELS)
		level++;
	lines->levels_used |= 1U << level;
	for (uint64_t key = bucket_key(line.start, level); key <= bucket_key(line.end - 1, level);
	     key += LEVELS)
		add_to_bucket(lines, key);

	uint32_t known = interner_count(&lines->names);
	uint32_t id = interner_add(&lines->names, line.name, strlen(line.name));
	lines->memory += 2 * sizeof line + (id > known ? strlen(line.name) : 0);
	line.name = interner_get(&lines->names, id)->bytes;
	array_push(&lines->list, line);
}

/* How far a line is from the wanted time. Every line after it is further than any before it. */
static uint64_t distance(const struct jit_line *line, uint64_t position)
{
	return line->position < position ? position - line->position - 1 : line->position;
}

static const struct jit_line *search_bucket(const struct jit_lines *lines, const bucket *indices,
					    uint64_t address, uint64_t position)
{
	const struct jit_line *found = NULL;
	for (size_t i = indices ? indices->count : 0; i-- > 0;) {
		const struct jit_line *line = &lines->list.items[indices->items[i]];
		if (address < line->start || address >= line->end)
			continue;
		found = line;
		if (line->position < position)
			break;
	}
	return found;
}

const char *jit_lines_find(const struct jit_lines *lines, uint64_t address, uint64_t position)
{
	const struct jit_line *best = NULL;
	for (unsigned level = 0; lines->levels_used >> level; level++) {
		const struct jit_line *line =
			search_bucket(lines, map_get(&lines->buckets, bucket_key(address, level)),
				      address, position);
		if (line && (!best || distance(line, position) < distance(best, position)))
			best = line;
	}
	return best ? best->name : NULL;
}
