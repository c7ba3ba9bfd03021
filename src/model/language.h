/*
 * The languages of frames. They are an open set, and a name is all that a new one needs: it is
 * then taken to be interpreted, and gets colours from its name. A row in language.c says more.
 */
#pragma once

#include "base/interner.h"

#include <stdbool.h>

typedef uint32_t language_id;

/* The ids that are the same in every set. The first four number Firefox's categories. */
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_JIT,
	LANGUAGE_MARKER,  /* not code: a frame such as [unknown] that stands in for a stack */
	LANGUAGE_UNKNOWN, /* the stream did not say */
	LANGUAGE_FIRST_ADDED,
};

struct language_info {
	const char *name; /* `lang` in a stream; NULL for LANGUAGE_UNKNOWN */
	/* Its functions belong to source files, not to modules, so a path is part of their name. */
	bool interpreted;

	const char *title; /* in the page, with its colour in OKLCH */
	int hue;
	double chroma;

	const char *category; /* in the Firefox Profiler, with one of its named colours */
	const char *category_color;
};

/* Ids are dense from 0. All zeros holds those of enum language. */
struct language_set {
	struct interner names;
	ARRAY(struct language_info) added;
};

void language_set_deinit(struct language_set *set);

/* Finds or adds a language. The name is valid UTF-8; NULL and "" give LANGUAGE_UNKNOWN. */
language_id language_set_add(struct language_set *set, const char *name);
/* The pointer holds until a language is added, and its strings as long as the set. */
const struct language_info *language_set_get(const struct language_set *set, language_id id);

static inline language_id language_set_count(const struct language_set *set)
{
	return LANGUAGE_FIRST_ADDED + interner_count(&set->names);
}
