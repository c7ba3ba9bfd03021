/*
 * describe FILE...: names the hexadecimal addresses on standard input in each file as a recording
 * would, so that tests can ask about any address of any file. Each answer is a line for each
 * location, with its function, path, line and column between tabs, and then an empty line.
 */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "image/symbolizer.h"

#include <fcntl.h>

static void describe(struct symbolizer *symbolizer, struct image *image, uint64_t address)
{
	const struct source_location *locations;
	size_t count = symbolizer_describe(symbolizer, image, address, &locations);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *function = utf8_printable(locations[i].function);
		AUTO_FREE char *path = utf8_printable(locations[i].path ? locations[i].path : "");
		printf("%s\t%s\t%d\t%d\n", function, path, locations[i].line, locations[i].column);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	AUTO_ARRAY ARRAY(uint64_t) addresses = {0};
	for (char line[64]; fgets(line, sizeof line, stdin);)
		array_push(&addresses, strtoull(line, NULL, 16));

	struct symbolizer *symbolizer = symbolizer_create(false);
	for (int i = 1; i < argc; i++) {
		AUTO_CLOSE int fd = open(argv[i], O_RDONLY);
		struct image *image = image_from_file(fd, 0, argv[i], getpid());
		array_for_each (address, &addresses)
			describe(symbolizer, image, *address);
		image_release(image);
		symbolizer_trim(symbolizer);
	}
	symbolizer_destroy(symbolizer);
	return EXIT_SUCCESS;
}
