/* The model's small closed sets, and the word for each member in streams and options. */
#pragma once

enum mode { MODE_WALL, MODE_CPU, MODE_GIL, MODE_HEAP, MODE_COUNT };

enum state { STATE_RUNNING, STATE_WAITING, STATE_COUNT };

enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_JIT,
	LANGUAGE_MARKER, /* not code: a frame such as [unknown] that stands in for a stack */
	LANGUAGE_COUNT,
	LANGUAGE_UNKNOWN = LANGUAGE_COUNT,
};

/* Each list ends with NULL. */
extern const char *const mode_words[];
extern const char *const state_words[];
extern const char *const language_words[];

/* The word's place in the list, or -1. */
int word_index(const char *const words[], const char *word);
