#include "heap/shim/reuse.h"

#include "base/macros.h"
#include "heap/shim/sampler.h"

enum {
	WORD = sizeof(uint64_t),
	COLLECTOR_WORDS = 2, /* before an object that the collector tracks */
	LARGEST_KEPT_BYTES = 256,
	MOST_REUSES = 16,	/* each costs a sample */
	LONGEST_STRIDE = 256,	/* bytes of bytecode */
	SMALL_KEYS_BYTES = 120, /* a dict's first table of keys, and the same in 3.10 */
	OLD_SMALL_KEYS_BYTES = 168,
};

enum watch_state { WATCH_UNUSED, WATCH_NEW, WATCH_LIVE, WATCH_DEAD };

struct watch {
	enum watch_state state;
	unsigned reuses;
	uint64_t *block;
	size_t size;
	const uint64_t *count;
	/* At the latest allocation since it died; NULL if another frame has been seen since. */
	const char *frame;
	uint64_t position;
};

const uint64_t *reuse_words[WATCHED_OBJECTS];
static struct watch watches[WATCHED_OBJECTS];
static unsigned next_index;
static bool has_young_object; /* sampled within the latest step of the countdown */
static const uint64_t a_count = 1, no_count = 0;

static void set_state(struct watch *watch, enum watch_state state)
{
	watch->state = state;
	reuse_words[watch - watches] = state == WATCH_UNUSED ? &a_count
				       : state == WATCH_LIVE ? watch->count
							     : &no_count;
}

void reuse_forget_all(void)
{
	for (size_t i = 0; i < WATCHED_OBJECTS; i++)
		set_state(&watches[i], WATCH_UNUSED);
}

void reuse_forget(const void *block)
{
	for (size_t i = 0; i < WATCHED_OBJECTS; i++)
		if (watches[i].state != WATCH_UNUSED && watches[i].block == block)
			set_state(&watches[i], WATCH_UNUSED);
}

static void set_free_wrapped(bool is_wrapped)
{
	const struct object_hooks *objects = &hooks.objects;
	const struct object_allocator *from = is_wrapped ? objects->next : objects->wrappers;
	const struct object_allocator *to = is_wrapped ? objects->wrappers : objects->next;
	for (size_t i = 0; objects->largest_in_arena && i < OBJECT_DOMAINS; i++) {
		struct object_allocator *table =
			(struct object_allocator *)objects->found.tables[i];
		if (table->free == from[i].free)
			table->free = to[i].free;
	}
}

/* Wrapping pymalloc's free costs a few percent, and so is done only while it can show something. */
static void choose_free(void)
{
	bool is_needed = false;
	for (size_t i = 0; i < WATCHED_OBJECTS; i++)
		is_needed |= watches[i].state == WATCH_DEAD ||
			     (has_young_object && watches[i].state != WATCH_UNUSED);
	set_free_wrapped(is_needed);
}

void reuse_keep_free_wrapped(void)
{
	set_free_wrapped(true);
	hooks.objects.largest_in_arena = 0;
}

void reuse_note_step(void)
{
	if (!reuse_is_watched())
		return;
	has_young_object = false;
	choose_free();
}

static void sample_again(struct watch *watch, bool is_placed)
{
	if (!sampler_report_block(watch->block, watch->size,
				  is_placed ? ALLOCATOR_PYTHON : ALLOCATOR_PYTHON_REUSE))
		set_state(watch, WATCH_UNUSED);
}

/* A dead object that is let out of sight may become anyone's. */
static void stop_watching(struct watch *watch)
{
	if (watch->state == WATCH_DEAD)
		sample_again(watch, false);
	set_state(watch, WATCH_UNUSED);
}

void reuse_watch(void *block, size_t size)
{
	if (size > LARGEST_KEPT_BYTES || size < 3 * WORD)
		return;
	struct watch *watch = &watches[next_index % WATCHED_OBJECTS];
	for (size_t i = 0; i < WATCHED_OBJECTS; i++)
		if (watches[i].state == WATCH_UNUSED)
			watch = &watches[i];
	next_index += watch->state != WATCH_UNUSED;
	stop_watching(watch);
	*watch = (struct watch){.block = block, .size = size};
	/* The type of an earlier object must not show through where nothing is written. */
	for (size_t i = 0; i < MIN(size / WORD, COLLECTOR_WORDS + 2); i++)
		watch->block[i] = 0;
	set_state(watch, WATCH_NEW);
	has_young_object = true;
	choose_free();
}

static bool is_kept_type(uint64_t type)
{
	const struct free_lists *lists = &hooks.objects.found.free_lists;
	for (size_t i = 0; i < COUNT_OF(lists->types); i++)
		if (type && type == lists->types[i])
			return true;
	return false;
}

/* Keys start with a count too. Their size follows: 8, or its logarithm and that of the index. */
static const uint64_t *find_count(const uint64_t *block, size_t size)
{
	const uint64_t *object = block + COLLECTOR_WORDS;
	if (size >= (COLLECTOR_WORDS + 2) * WORD && is_kept_type(object[1]))
		return object;
	bool is_keys = size == SMALL_KEYS_BYTES ? (uint16_t)block[1] == 0x0303
						: size == OLD_SMALL_KEYS_BYTES && block[1] == 8;
	return is_keys || is_kept_type(block[1]) ? block : NULL;
}

static const char *current_frame(void)
{
	const struct free_lists *lists = &hooks.objects.found.free_lists;
	const char *holder =
		lists->thread_state ? ((const char *(*)(void))lists->thread_state)() : NULL;
	if (holder && lists->frame_holder_offset)
		holder = *(const char *const *)(holder + lists->frame_holder_offset);
	return holder ? *(const char *const *)(holder + lists->frame_offset) : NULL;
}

/* Only in an allocation, as tracemalloc does: greenlet frees while the frame is not valid. */
static uint64_t position_in(const char *frame)
{
	const struct free_lists *lists = &hooks.objects.found.free_lists;
	const void *instruction = frame + lists->instruction_offset;
	return lists->instruction_is_index ? 2 * (uint64_t)((const int32_t *)instruction)[0]
					   : *(const uint64_t *)instruction;
}

static void examine_dead(struct watch *watch, bool is_allocating)
{
	const char *frame = current_frame();
	if (frame != watch->frame)
		watch->frame = NULL;
	if (!is_allocating)
		return;
	uint64_t position = frame ? position_in(frame) : 0;
	bool is_close =
		watch->frame && position - watch->position + LONGEST_STRIDE <= 2 * LONGEST_STRIDE;
	watch->frame = frame;
	watch->position = position;
	if (is_no_count(*watch->count))
		return;
	set_state(watch, ++watch->reuses < MOST_REUSES ? WATCH_LIVE : WATCH_UNUSED);
	sample_again(watch, is_close && watch->state == WATCH_LIVE);
}

void reuse_examine(bool is_allocating)
{
	for (struct watch *watch = watches; watch < watches + WATCHED_OBJECTS; watch++) {
		if (watch->state == WATCH_NEW) {
			watch->count = find_count(watch->block, watch->size);
			set_state(watch, watch->count ? WATCH_LIVE : WATCH_UNUSED);
			has_young_object = watch->count != NULL;
			choose_free();
		}
		if (watch->state == WATCH_LIVE && is_no_count(*watch->count)) {
			watch->frame = NULL;
			set_state(watch, WATCH_DEAD);
			choose_free();
		}
		if (watch->state == WATCH_DEAD)
			examine_dead(watch, is_allocating);
	}
}
