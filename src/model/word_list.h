/* A list of strings, such as a command line. All zeros is empty. */
#pragma once

#include "base/array.h"

/* These strings are owned, and valid UTF-8. */
typedef ARRAY(char *) word_list;

/* Appends a copy, repairing invalid UTF-8. */
void word_list_add(word_list *list, const char *word);
void word_list_add_all(word_list *list, const word_list *words);
void word_list_deinit(word_list *list);

/* New strings: the words, with the separator or with spaces between them. */
char *joined_with(const word_list *words, const char *separator);
char *joined_words(const word_list *words);
