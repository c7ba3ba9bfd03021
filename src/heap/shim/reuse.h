/*
 * Follows sampled Python objects through the interpreter's free lists. A dict, list, tuple or
 * number that dies is kept for the next of its kind, with no call of the allocator. So a function
 * that leaks one would be using the block of another, which would get the blame.
 *
 * The latest few such samples are watched at each allocation, and at each free while one is young
 * or dead. A dead one that lives
 * again is sampled anew: with the current stack if the allocations just before and after it are
 * close together in one function, and otherwise with a marker.
 *
 * All of this relies on the GIL, and is off while there is a second interpreter.
 */
#pragma once

#include "heap/shim/shim.h"

enum { WATCHED_OBJECTS = 4 };

/* For each, the word to look at: the reference count of a live object, or one that is no count. */
extern INTERNAL const uint64_t *reuse_words[WATCHED_OBJECTS];

void reuse_forget_all(void);
/* For a block that has just been sampled, and has yet to be made an object. Needs reuse_is_watched.
 */
void reuse_watch(void *block, size_t size);
/* Before a sampled block is freed or moved. */
void reuse_forget(const void *block);
/* Each time that an allocation has run the countdown out. */
void reuse_note_step(void);
/* For a program whose free does not reach the shim. */
void reuse_keep_free_wrapped(void);
void reuse_examine(bool is_allocating) SLOW_PATH;

static inline bool reuse_is_watched(void)
{
	const struct object_hooks *objects = &hooks.objects;
	return *(const uint64_t *)objects->found.free_lists.interpreters ==
	       objects->watched_interpreter;
}

/* A free list leaves 0 or a pointer in the place of the count. */
static inline bool is_no_count(uint64_t word)
{
	return (word - 1) >> 16;
}

/* At each call of the allocator. */
static inline bool reuse_needs_examining(void)
{
	return UNLIKELY(reuse_is_watched() && ((*reuse_words[0] - 1) | (*reuse_words[1] - 1) |
					       (*reuse_words[2] - 1) | (*reuse_words[3] - 1)) >>
						      16);
}
