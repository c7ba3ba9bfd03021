/*
 * Interned strings, frames and stacks. Ids are dense from 1 and 0 means none; what an id points
 * to never moves or changes. All zeros is an empty catalog.
 */
#pragma once

#include "base/interner.h"
#include "model/language.h"
#include "model/words.h"

#include <stdbool.h>

typedef uint32_t string_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;

enum { NO_COLUMN = -1 };

/* Whose code a frame is. A view decides it as it copies frames; a stream does not say. */
enum owner { OWNER_UNDECIDED, OWNER_USER, OWNER_LIBRARY };

/* A place in source code. It is its own key, so it has no padding. */
struct frame {
	string_id function;
	string_id path; /* the module's path when the line is unknown */
	string_id module;
	string_id build_id;
	int32_t line;	  /* 0 when unknown */
	int32_t end_line; /* 0 when unknown */
	int32_t column;	  /* or NO_COLUMN */
	int32_t end_column;
	language_id language;
	uint16_t inlined; /* into the frame that follows it in a stack */
	uint16_t owner;	  /* enum owner */
	/* With dump --locals: a line "name = value" for each variable. */
	string_id arguments;
	string_id locals;

	/* The rest is 0 unless the code has no name, and lets it be named later. */
	string_id unnamed; /* why, and what to do about it */
	int32_t pid;	   /* of generated code */
	uint64_t address;  /* in the module, or in that process */
	/* The page at which the module's code starts, and where that is in its file. */
	uint64_t code_address;
	uint64_t code_offset;
};

struct stack {
	const frame_id *frames; /* leaf first */
	uint32_t depth;		/* at least 1 */
	bool truncated;		/* the walk did not reach the root */
};

struct catalog {
	struct interner strings;
	struct interner frames;
	struct interner stacks;
	struct language_set languages;
	ARRAY(uint32_t) stack_key;
};

void catalog_deinit(struct catalog *catalog);

/* Invalid UTF-8 is repaired, so every string in a catalog is valid. NULL gives 0. */
string_id catalog_add_string(struct catalog *catalog, const char *text);
/* Takes a name such as "native" or "python". NULL and "" give LANGUAGE_UNKNOWN. */
language_id catalog_add_language(struct catalog *catalog, const char *name);
frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame);
stack_id catalog_add_stack(struct catalog *catalog, struct stack stack);

/* Id 0 reads as "". */
const char *catalog_string(const struct catalog *catalog, string_id id);
/* The pointer holds until a language is added. */
const struct language_info *catalog_language(const struct catalog *catalog, language_id id);
bool language_is_kernel(const struct catalog *catalog, language_id language);
const struct frame *catalog_frame(const struct catalog *catalog, frame_id id);
struct stack catalog_stack(const struct catalog *catalog, stack_id id);
