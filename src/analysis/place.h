/* What frames are grouped by when they are counted. */
#pragma once

#include "base/table.h"
#include "model/catalog.h"

/* A function, or one line of it if lines are told apart. */
struct place {
	const char *function;
	const char *path;   /* "" when unknown */
	const char *module; /* the same */
	int32_t line;	    /* 0 unless lines are told apart */
	language_id language;
	bool interpreted;
	bool kernel;
};

struct place place_of(const struct catalog *catalog, const struct frame *frame, bool with_line);
struct place place_of_frame(const struct catalog *catalog, frame_id id, bool with_line);

/* Its source file, or failing that its module. */
static inline const char *place_path(const struct place *place)
{
	return *place->path ? place->path : place->module;
}

/* `folder/file`, from its package on if it is in one; without a line, the name of the binary. */
const char *place_file(const struct place *place);

/* Whether its name alone could be taken for that of a native function. */
static inline bool place_needs_path(const struct place *place)
{
	return place->interpreted || place->kernel;
}

/* The stack without the kernel frames on its leaf side, unless it has no others. */
struct stack user_stack(const struct catalog *catalog, struct stack stack);
/* Whether it only stands in for a stack that was not seen. */
bool stack_is_marker(const struct catalog *catalog, struct stack stack);

/*
 * "[task NAME]" or the like ends a task's own frames. Those of the task that awaits it follow, or
 * the frame that created it. Returns "task", "goroutine" or "greenlet"; NULL for any other frame.
 */
const char *task_kind_of(const struct catalog *catalog, frame_id id);

/* Dense from 1, in the order in which places are first asked for. */
typedef uint32_t place_id;

#define TRUNCATED_NAME "[truncated]"

/*
 * Numbers the places of a catalog, which must not grow meanwhile. Frames with one function and
 * path are one place, whether inlined or not.
 */
struct place_table {
	const struct catalog *catalog;
	bool lines;
	struct table places;
	place_id *frame_places; /* by frame id; 0 until first needed */
};

void place_table_init(struct place_table *table, const struct catalog *catalog, bool lines);
void place_table_deinit(struct place_table *table);

/* Both find the place or add it. */
place_id place_table_add_frame(struct place_table *table, frame_id id);
/* The place named TRUNCATED_NAME, which stands for the lost part of a stack. */
place_id place_table_add_truncation(struct place_table *table);

static inline place_id place_table_count(const struct place_table *table)
{
	return table_count(&table->places);
}

static inline const struct place *place_table_get(const struct place_table *table, place_id id)
{
	return table_value(&table->places, id);
}
