#include "analysis/processes.h"

#include "base/alloc.h"
#include "code/package.h"

#include <string.h>

const word_list *command_of(const struct run *run, const struct map *latest, int32_t pid)
{
	static const word_list unknown = {0};
	const struct run_process *process = map_get(latest, (uint32_t)pid);
	return process ? &process->command : pid == run->pid ? &run->command : &unknown;
}

char *command_name(const struct run *run, const struct map *latest, int32_t pid)
{
	const word_list *command = command_of(run, latest, pid);
	if (command->count && *command->items[0]) {
		/* A title, such as "nginx: worker process", is one word with spaces in it. */
		const char *word = command->items[0];
		if (!strchr("/.", *word) && word[strcspn(word, ": ")])
			return xstrndup(word, MAX(strcspn(word, ": "), 1));
		return xstrdup(path_tail(word, 1));
	}
	thread_id leader = run_find_thread(run, pid, pid);
	const char *name = leader ? run_thread(run, leader)->name : "";
	return *name ? xstrdup(name) : xasprintf("process %d", pid);
}
