#include "base/macros.h"
#include "cli/commands.h"
#include "target/cat.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{"report", report_main},
	{"convert", convert_main},
	{"dump", dump_main},
	{"top", top_main},
};

/*
 * Otherwise the next file to be opened would take the number, and get sprof's messages. The
 * replacement fails as a closed descriptor does, and a launched command does not inherit it.
 */
static void fill_if_closed(int fd)
{
	if (fcntl(fd, F_GETFD) < 0)
		open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	if (argc == 1 && strcmp(argv[0], CAT_NAME) == 0)
		return cat_main();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		fill_if_closed(fd);
	/* Only LC_CTYPE, so that numbers keep their decimal point in every locale. */
	setlocale(LC_CTYPE, "");
	for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].main(argc - 1, argv + 1);
	return record_main(argc, argv);
}
