/*
 * Interned stacks whose native frames have no names yet. Equal stacks have one address, and what
 * it points to never changes, so the writer thread reads it without a lock.
 *
 * A reference lasts until the next sweep, which may follow any window. One that is held lasts until
 * it is released, through any number of runs. Only the sampling thread calls these functions,
 * except for stack_garbage_deinit.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "image/image.h"
#include "model/window.h"
#include "record/writer/allowance.h"

/* What is left of a stack that is shed. Ordinary programs stay well below it. */
enum { SHED_STACK_DEPTH = 256 };

struct raw_frame {
	struct image *image; /* NULL in a named_frame */
	uint64_t address;
	/* Picks the inlined functions to leave out; or NULL. */
	bool (*hides)(const char *function);
};

/* As in struct frame. */
struct source_span {
	int32_t line;
	int32_t end_line;
	int32_t column;
	int32_t end_column;
};

/* As in struct frame. The last two may be NULL. */
struct frame_text {
	const char *function;
	const char *path;
	const char *arguments;
	const char *locals;
};

/* A frame that needs no symbolizer: one of a runtime's, or a marker. */
struct named_frame {
	struct raw_frame raw;
	const char *language;
	struct source_span span;
	char text[]; /* the members of its struct frame_text, each ending in a NUL */
};

/* What a thread waits on is kept with its stack, so that one reference holds both. */
struct raw_stack {
	uint32_t depth; /* at least 1 */
	uint16_t truncated;
	uint16_t has_waits_on;		  /* which follows the frames */
	const struct raw_frame *frames[]; /* leaf first */
};

/* NULL if it has none. */
static inline const char *raw_stack_waits_on(const struct raw_stack *stack)
{
	return stack->has_waits_on ? (const char *)&stack->frames[stack->depth] : NULL;
}

typedef ARRAY(const struct raw_frame *) raw_frame_list;
typedef ARRAY(const struct raw_stack *) raw_stack_list;

/* All zeros is empty. */
struct stack_table {
	struct map frames; /* these two by hash, each to a chain of entries */
	struct map stacks;
	struct map images; /* by address: the frames and stacks that use each */
	raw_frame_list new_frames;
	raw_frame_list memos;
	uint64_t expired_memos;
	ARRAY(uint64_t) key;

	struct allowance *allowance; /* pays for new stacks; may be NULL */
	/* The table only adds to these. */
	uint64_t frames_in_new_stacks;
	uint64_t stacks_shed;
};

/* What a sweep removed. It must outlive every batch that was cut before the sweep. */
struct stack_garbage {
	raw_frame_list frames;
	raw_stack_list stacks;
};

/* Frees everything, held or not. */
void stack_table_deinit(struct stack_table *table);

const struct raw_frame *stack_table_native_frame(struct stack_table *table, struct raw_frame frame);
/* `language` is a static string. */
const struct raw_frame *stack_table_named_frame(struct stack_table *table, const char *language,
						struct frame_text text, struct source_span span);

/* A frame that is not code, such as "[unknown]". */
const struct raw_frame *stack_table_marker_frame(struct stack_table *table, const char *name);

/* Once the allowance is spent, a deep stack that is new keeps only its innermost frames. */
const struct raw_stack *stack_table_stack(struct stack_table *table, const raw_frame_list *frames,
					  bool truncated);
/* The same frames with another `waits_on`, which may be NULL. */
const struct raw_stack *stack_table_waiting(struct stack_table *table,
					    const struct raw_stack *stack, const char *waits_on);
/* A stack of one marker frame. */
const struct raw_stack *stack_table_marker(struct stack_table *table, const char *name,
					   bool truncated);

bool raw_stack_is_marker(const struct raw_stack *stack);

/* A memo is a weak reference: it is never 0, needs no release, and may expire. */
uint64_t stack_table_memo(struct stack_table *table, const struct raw_frame *frame);

/* Returns NULL for 0, and for a memo that has expired. */
static inline const struct raw_frame *stack_table_recall(const struct stack_table *table,
							 uint64_t memo)
{
	return memo > table->expired_memos ? table->memos.items[memo - table->expired_memos - 1]
					   : NULL;
}

/* The frames that were added, or kept by a sweep, since the previous call. */
raw_frame_list stack_table_take_new_frames(struct stack_table *table);

/* Removes the stacks that are not held, and the frames that only they used. */
struct stack_garbage stack_table_sweep(struct stack_table *table);
/*
 * Removes only the stacks that are not held and use a retired image, and that image's frames once
 * no stack has them. It stops after stacks of `most_frames` in all. New frames must have been
 * taken.
 */
struct stack_garbage stack_table_sweep_retired(struct stack_table *table, uint64_t most_frames);
void stack_garbage_deinit(struct stack_garbage *garbage);

/* These accept NULL. */
const struct raw_stack *raw_stack_hold(const struct raw_stack *stack);
void raw_stack_release(const struct raw_stack *stack);

/* Changes which stack a variable holds. */
static inline void raw_stack_assign(const struct raw_stack **held, const struct raw_stack *stack)
{
	raw_stack_release(*held);
	*held = raw_stack_hold(stack);
}
