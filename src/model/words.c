#include "model/words.h"

#include <string.h>
#include <strings.h>

const char *const mode_words[] = {"wall", "cpu", "gil", "heap", NULL};
const char *const state_words[] = {"running", "waiting", NULL};

int word_index(const char *const words[], const char *word)
{
	for (int index = 0; words[index]; index++)
		if (strcmp(words[index], word) == 0)
			return index;
	return -1;
}

int word_index_in_any_case(const char *const words[], const char *word)
{
	for (int index = 0; words[index]; index++)
		if (strcasecmp(words[index], word) == 0)
			return index;
	return -1;
}
