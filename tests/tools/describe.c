/*
 * describe FILE: names the hexadecimal addresses on standard input as a recording would, so that
 * tests can ask about any address of any file. Each answer is a line for each place, with its
 * function, path, line and column between tabs, and then an empty line.
 */
#include "base/cleanup.h"
#include "base/utf8.h"
#include "image/symbolizer.h"

#include <fcntl.h>

static void print_place(const struct source_place *place)
{
	AUTO_FREE char *function = utf8_printable(place->function);
	AUTO_FREE char *path = utf8_printable(place->path ? place->path : "");
	printf("%s\t%s\t%d\t%d\n", function, path, place->line, place->column);
}

int main(int argc, char **argv)
{
	AUTO_CLOSE int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	if (fd < 0) {
		fputs("usage: describe FILE <ADDRESSES\n", stderr);
		return EXIT_FAILURE;
	}
	struct image *image = image_from_file(fd, argv[1], getpid());
	struct symbolizer *symbolizer = symbolizer_create(false);
	for (char line[64]; fgets(line, sizeof line, stdin);) {
		const struct source_place *places;
		size_t count =
			symbolizer_describe(symbolizer, image, strtoull(line, NULL, 16), &places);
		for (size_t i = 0; i < count; i++)
			print_place(&places[i]);
		putchar('\n');
	}
	symbolizer_destroy(symbolizer);
	image_release(image);
	return EXIT_SUCCESS;
}
