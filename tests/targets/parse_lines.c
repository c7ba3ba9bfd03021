/* The floor for reading a stream: jansson parses each line, and nothing is done with it. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	char *line = NULL;
	size_t capacity = 0;
	for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
		json_t *record = json_loadb(line, (size_t)size, 0, NULL);
		if (!record)
			return EXIT_FAILURE;
		json_decref(record);
	}
	free(line);
	return EXIT_SUCCESS;
}
