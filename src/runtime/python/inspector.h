/* Reads the objects of a Python process that keeps running, for the readers of tasks. */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/python/frames.h"
#include "runtime/python/task_layout.h"
#include "runtime/runtime.h"
#include "runtime/snapshot.h"

/* A subclass has the kind of its base. */
enum object_kind {
	KIND_INVALID, /* not an object, as far as can be told */
	KIND_OTHER,
	KIND_NONE,
	KIND_STRING,
	KIND_INT,
	KIND_TUPLE,
	KIND_LIST,
	KIND_SET,
	KIND_DEQUE,
	KIND_CELL,
	KIND_FUNCTION,
	KIND_METHOD,
	KIND_BUILTIN,
	KIND_PARTIAL,
	KIND_FRAME,
	KIND_COROUTINE,
	KIND_GENERATOR, /* asynchronous ones too */
	KIND_WRAPPER,	/* an awaitable that drives the object in its first field */
	KIND_LOOP_HOLDER,
	KIND_GATHERING, /* the future that gather() returns */
	KIND_C_FUTURE,
	KIND_C_TASK,
	KIND_PYTHON_FUTURE,
	KIND_PYTHON_TASK,
	KIND_GREENLET,
};

/* Where one module is awaited. Set `name`; the rest starts as zeros. */
struct import_search {
	const char *name;
	uint64_t module_count; /* at the last search that failed */
	unsigned calls;
};

struct inspector {
	struct runtime *runtime;
	struct python_runtime detected;
	const struct task_layout *layout;
	struct python_memory live;
	struct python_memory target; /* what the functions below read: live, or the snapshot */
	struct snapshot snapshot;
	struct snapshot pages; /* whole ones, which may be out of date */
	prefetch_list page_list;
	struct state_table states;

	/* Their names are those of the types in C, so they are known by address, once set. */
	uint64_t python_future_type, python_task_type;
	struct map kinds; /* by type */
	struct code_cache codes;
	struct frame_context context;
	uint64_t read;	  /* rises with each snapshot */
	int64_t period;	  /* of that snapshot; see code.h */
	bool loaded_code; /* since then */
};

/* Hooks and their parts, for a runtime whose state starts with an inspector. They say nothing. */
enum attach_result inspector_init(struct inspector *inspector, struct runtime *runtime,
				  const void *probed);
bool inspector_has_started(struct runtime *runtime);
void inspector_deinit(struct inspector *inspector);

/* Makes `target` a new snapshot. This ends the life of the frames so far. */
void inspector_snapshot(struct inspector *inspector, prefetch_list *prefetch);
/*
 * The same for an empty list, but from pages that have been fetched since they were last forgotten.
 * Neighbouring objects share them, so a first look at each costs few system calls.
 */
void inspector_preview(struct inspector *inspector, prefetch_list *prefetch);
void inspector_forget_pages(struct inspector *inspector);
/* Makes `target` the live memory. */
void inspector_go_live(struct inspector *inspector);

/* The main interpreter, or 0. */
uint64_t inspector_interpreter(const struct inspector *inspector);
/* The dict of a module, or 0. It is cheap while the interpreter imports nothing. */
uint64_t inspector_find_module(struct inspector *inspector, uint64_t interpreter,
			       struct import_search *search);
/* Updates the table of states, and gives the main interpreter's. */
const state_list *inspector_threads(struct inspector *inspector);

/* A word, counted from the end of PyObject. */
uint64_t inspector_field(const struct inspector *inspector, uint64_t object, int64_t offset);
enum object_kind inspector_kind(struct inspector *inspector, uint64_t object);
/* Call it now and then: a class can be freed, and another get its address. */
void inspector_forget_types(struct inspector *inspector);
/* A new string, or NULL if the object is no str. */
char *inspector_text(struct inspector *inspector, uint64_t object);

enum { ITEM_LIMIT = 32 };

struct items {
	uint64_t items[ITEM_LIMIT];
	size_t count;
	bool is_partial; /* there may be more */
};

/* The first members of a tuple, list or set. Returns false for any other object. */
bool inspector_items(struct inspector *inspector, uint64_t collection, struct items *items);
/* Gives 0 if there is no such item, or no tuple. */
uint64_t inspector_tuple_item(struct inspector *inspector, uint64_t tuple, uint64_t index);

/* The checked code object at an address, or NULL. */
struct python_code *inspector_code(struct inspector *inspector, uint64_t address);
/* Never 0. Equal chains have equal digests. */
uint64_t chain_digest(const struct frame_chain *chain, bool with_instructions);
/* Returns false if a link is not a frame. */
bool inspector_append_frames(struct inspector *inspector, const struct frame_chain *chain,
			     struct frame_list *frames);
