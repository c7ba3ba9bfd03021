/* The model's small closed sets, and the word for each member in streams and options. */
#pragma once

enum mode { MODE_WALL, MODE_CPU, MODE_GIL, MODE_HEAP, MODE_COUNT };

enum state { STATE_RUNNING, STATE_WAITING, STATE_COUNT };

/* Each list ends with NULL. */
extern const char *const mode_words[];
extern const char *const state_words[];

/* The word's place in the list, or -1. */
int word_index(const char *const words[], const char *word);
int word_index_in_any_case(const char *const words[], const char *word);
