#include "analysis/processes.h"

struct map latest_processes(const struct run *run)
{
	struct map latest = {0};
	array_for_each (process, &run->processes)
		map_put(&latest, (uint32_t)process->pid, process);
	return latest;
}

char *joined_words(const word_list *words)
{
	ARRAY(char) line = {0};
	array_for_each (word, words) {
		if (word != words->items)
			array_push(&line, ' ');
		for (const char *letter = *word; *letter; letter++)
			array_push(&line, *letter);
	}
	array_push(&line, '\0');
	return line.items;
}
