#include "model/word_list.h"

#include "base/utf8.h"

#include <stdlib.h>

void word_list_add(word_list *list, const char *word)
{
	array_push(list, utf8_repaired(word));
}

void word_list_add_all(word_list *list, const word_list *words)
{
	array_for_each (word, words)
		word_list_add(list, *word);
}

void word_list_deinit(word_list *list)
{
	array_for_each (word, list)
		free(*word);
	array_deinit(list);
}

char *joined_with(const word_list *words, const char *separator)
{
	ARRAY(char) line = {0};
	array_for_each (word, words) {
		for (const char *letter = separator; *letter && word != words->items; letter++)
			array_push(&line, *letter);
		for (const char *letter = *word; *letter; letter++)
			array_push(&line, *letter);
	}
	array_push(&line, '\0');
	return line.items;
}

char *joined_words(const word_list *words)
{
	return joined_with(words, " ");
}
