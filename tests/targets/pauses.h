/* With -include, makes a program wait for a line before main and after it, for sprof to attach. */
#pragma once

#include <unistd.h>

/* It allocates nothing, so the program's first call of an allocator is its own. */
static void pause_at(const char *line, size_t size)
{
	char byte = 0;
	if (write(STDOUT_FILENO, line, size) > 0)
		while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
			continue;
}

__attribute__((constructor)) static void pause_before_main(void)
{
	pause_at("ready\n", sizeof "ready");
}

__attribute__((destructor)) static void pause_after_main(void)
{
	pause_at("done\n", sizeof "done");
}
