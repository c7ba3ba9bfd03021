#include "runtime/v8/heap.h"

#include "base/hash.h"
#include "base/macros.h"

enum {
	PROBES = 4,
	WANTED_BYTES = 72,
	MAP_INSTANCE_TYPE = 12,
	WEAK_BIT = 2,
	/* The maps of lower types are read-only, so they neither move nor die. */
	FIRST_RECEIVER_TYPE = 1024,
};

void v8_heap_deinit(struct v8_heap *heap)
{
	array_deinit(&heap->wanted);
}

void v8_heap_refresh(struct v8_heap *heap)
{
	heap->reading++;
	heap->wanted.count = 0;
}

/* A line that is not yet there is added to the next batch. */
static size_t line_of(struct v8_heap *heap, uint64_t address)
{
	address -= address % V8_LINE_BYTES;
	size_t place = hash_mix(0, address) % (V8_LINE_COUNT - PROBES);
	for (size_t last = place + PROBES;
	     place < last && heap->lines[place].reading == heap->reading; place++)
		if (heap->lines[place].address == address)
			return place;
	struct v8_line *line = &heap->lines[place];
	if (line->reading != heap->reading || line->address != address) {
		*line = (struct v8_line){address, heap->reading, heap->next_batch};
		array_push(&heap->wanted,
			   (struct memory_range){address, heap->bytes[place], V8_LINE_BYTES});
	}
	return place;
}

void v8_heap_want(struct v8_heap *heap, uint64_t address)
{
	if (address >> 16 == 0 || address >> 48 != 0)
		return;
	line_of(heap, address);
	line_of(heap, address + WANTED_BYTES - 2);
}

void v8_heap_fetch(struct v8_heap *heap)
{
	const struct memory_range *ranges = heap->wanted.items;
	for (size_t done = 0; done < heap->wanted.count;) {
		done += heap->memory->read(heap->memory, ranges + done, heap->wanted.count - done) /
			V8_LINE_BYTES;
		if (done < heap->wanted.count)
			memset(ranges[done++].buffer, 0, V8_LINE_BYTES);
	}
	heap->wanted.count = 0;
	heap->next_batch++;
}

uint64_t v8_word(struct v8_heap *heap, uint64_t address)
{
	uint64_t word;
	if (address % sizeof word != 0)
		return 0;
	size_t place = line_of(heap, address);
	if (heap->lines[place].batch == heap->next_batch)
		v8_heap_fetch(heap);
	memcpy(&word, heap->bytes[place] + address % V8_LINE_BYTES, sizeof word);
	return word;
}

uint32_t v8_uint32(struct v8_heap *heap, uint64_t address)
{
	return (uint32_t)(v8_word(heap, address & ~UINT64_C(4)) >> (address & 4) * 8);
}

static int instance_type(struct v8_heap *heap, uint64_t map)
{
	return v8_is_pointer(map) ? (uint16_t)v8_uint32(heap, map - 1 + MAP_INSTANCE_TYPE)
				  : V8_NO_OBJECT;
}

static int type_by_map(struct v8_heap *heap, uint64_t map)
{
	if (!v8_is_pointer(map))
		return V8_NO_OBJECT;
	struct v8_object *known = &heap->maps[hash_mix(0, map) % V8_KNOWN_MAPS];
	if (known->address == map)
		return known->type;
	int type = instance_type(heap, map);
	if (type >= FIRST_RECEIVER_TYPE)
		return type;
	if (instance_type(heap, v8_word(heap, map - 1)) != heap->layout->type.map)
		return V8_NO_OBJECT;
	*known = (struct v8_object){map, type};
	return type;
}

struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer)
{
	enum { MOST_MOVES = 3 };
	pointer &= ~(uint64_t)WEAK_BIT;
	for (int moves = 0; moves <= MOST_MOVES && v8_is_pointer(pointer); moves++) {
		uint64_t map = v8_word(heap, pointer - 1);
		int type = type_by_map(heap, map);
		if (type != V8_NO_OBJECT)
			return (struct v8_object){pointer - 1, type};
		/* A moved object leaves its new address, with no tag, in place of its map. */
		pointer = map + 1;
	}
	return (struct v8_object){0, V8_NO_OBJECT};
}
